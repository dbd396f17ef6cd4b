#pragma once

#include "sheaf/core/fold/route.h"
#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/fused/team_kernels.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

/// The start of a kernel for the slices of `x`, whose heads have `width` columns.
inline TeamKernel TeamsFor(const XTensor& x, const Slicing& slicing, int64_t width) {
  const Route route = ChooseRoute({Sought::Teams, slicing, x.dtype(), x.device()});
  return {x.dtype(), slicing.layout(), width, route == Route::Whole, DataOf(x)};
}

/// The type of the states of teams that read `x`.
inline DataType StateTypeOf(const XTensor& x) {
  return IsHalf(x.dtype()) ? DataType::Float32 : x.dtype();
}

}  // namespace sheaf::detail

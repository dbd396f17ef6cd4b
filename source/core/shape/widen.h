#pragma once

#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// A 16-bit float in Float32, with the link of that Cast; anything else as it is.
inline XTensor AtLeast32Bits(const XTensor& x) {
  return x.defined() && IsHalf(x.dtype()) ? Cast(x, DataType::Float32) : x;
}

}  // namespace sheaf::detail

// What the order statistics share on the host.
#pragma once

#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/order/cpu/gather.h"
#include "sheaf/core/order/slices.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/scopes.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

/// The slices of a tensor as keys, and the memory that they are in: the tensor's own unless it has
/// to be converted, transposed or gathered.
struct HeldSlices {
  HeldSlices(const Sliced& in, const Layout& layout, bool descending = false,
             bool omitted_last = false, bool may_gather = true)
      : memory(in.x.dtype() == DataType::Bool ? Converted(in.x, DataType::Int32) : Unpacked(in.x)),
        omission(in) {
    if (layout.inner > 1 && !layout.members) memory = Transposed(memory, layout.rows, layout.inner);
    const bool gathers = !in.x.device().is_cuda() && layout.members && layout.inner == 1 &&
                         !layout.overlaps && !in.mask.defined() && may_gather;
    if (gathers) memory = GatherColumn(memory, layout);
    slices = {layout, DataOf(memory), SizeOf(memory.dtype()), IsFloat(in.x.dtype()), descending};
    slices.is_gathered = gathers;
    slices.Omit(omission, omitted_last);
  }

  XTensor memory;
  HeldOmission omission;
  KeySlices slices;
};

/// A GPU sorts long bags in memory of twice the input's size. Unless waits are unwelcome, one is
/// worth it to learn that there are none.
inline Layout LayoutForSorting(const Slicing& s) {
  Layout layout = s.layout();
  const bool may_wait = s.device.is_cuda() && !DefersChecks() && !CaptureOf(s.device);
  if (layout.is_ragged() && may_wait) layout.longest = s.bags->Longest();
  return layout;
}

/// A weight for each element, which is 0 for what is left out.
inline XTensor WeightsOfElements(const Sliced& in) {
  XTensor all = Broadcast(Detach(in.weights), in.slicing.input);
  if (!in.omits()) return all;
  return BlankInto(EmptyLike(all), all, in.mask, in.skips_nan ? in.x : Nothing());
}

inline Number EmptyOrNaN(const char* name, const ReduceOptions& options, DataType dtype) {
  return EmptyValue(name, options, dtype, IsFloat(dtype) ? std::nan("") : 0);
}

}  // namespace sheaf::detail

#include "sheaf/core/fold/omit.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

HeldOmission::HeldOmission(const Sliced& sliced) : Omission{{}, sliced.skips_nan} {
  if (!sliced.mask.defined()) return;
  const Slicing& s = sliced.slicing;
  Weighting weighting(sliced.mask, s);
  if (weighting.operand.head_stride != 0) weighting = {Broadcast(sliced.mask, s.input), s};
  mask = weighting.operand;
  owner = weighting.owner;
}

XTensor CountKept(const Sliced& sliced) {
  if (!sliced.omits()) return {};
  if (!sliced.skips_nan)
    return SumSlices(Broadcast(sliced.mask, sliced.slicing.input), sliced.slicing);
  return FoldSlices({Unpacked(sliced.x), {}, sliced.slicing, false, sliced.mask, true}, Fold::Mean,
                    {}, Extra::Counts)
      .extra;
}

XTensor CountElements(const Sliced& sliced) {
  if (sliced.omits()) return CountKept(sliced);
  const Slicing& s = sliced.slicing;
  const Device device = sliced.x.device();
  if (!s.sizes.is_ragged())
    return Filled(s.result, DataType::Int64, device, {"", s.sizes.longest, DataType::Int64});
  std::vector<int64_t> column(s.result.order(), 1);
  column[0] = s.sizes.bags;
  const XTensor all = Broadcast(View(LengthsOfBags(s, DataType::Int64), column), s.result);
  return s.sizes.inner == 1 ? CopyTo(all, device) : all;
}

XTensor BlankInto(const XTensor& out, const XTensor& x, const XTensor& mask, const XTensor& numbers,
                  double fill) {
  if (x.size() == 0) return out;
  // A flag serves the adjacent elements of the last dimensions, if it has none of those.
  int end = x.order();
  while (mask.defined() && end > 0 && mask.dim(end - 1) == 1) --end;
  const XTensor flags =
      mask.defined()
          ? Broadcast(View(mask, std::vector(mask.shape().begin(), mask.shape().begin() + end)),
                      std::vector(x.shape().begin(), x.shape().begin() + end))
          : mask;
  LaunchLoop(x.device(), BlankKernel{x.dtype(), x.size(), SizeBetween(x.shape(), end, x.order()),
                                     static_cast<const Truth*>(DataOrNull(flags)),
                                     DataOrNull(numbers), DataOf(x), fill, DataToChange(out)});
  return out;
}

}  // namespace sheaf::detail

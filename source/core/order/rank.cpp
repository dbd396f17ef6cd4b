#include "sheaf/core/order/rank.h"

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/order/held.h"
#include "sheaf/core/order/ties.h"
#include "sheaf/core/reduce/ranges.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf::detail {

XTensor CountOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  const Profiled profiled("Count");
  const NoGrad no_grad;
  const Sliced in = SliceUp("Count", x, over, options);
  return AreRanges(in) ? CountOfRanges(in) : CountElements(in);
}

XTensor CountDistinctOver(const XTensor& x, const Axes& over, const ReduceOptions& options) {
  const Profiled profiled("CountDistinct");
  const NoGrad no_grad;
  const Sliced in = SliceUp("CountDistinct", x, over, options);
  XTensor counts = Empty(in.slicing.result, DataType::Int64, x.device());
  if (counts.size() == 0) return counts;
  const HeldSlices held(in, LayoutForSorting(in.slicing), false, true);
  const XTensor kept = x.device().is_cuda() ? CountKept(in) : XTensor();
  Launch(x.device(), DistinctKernel{held.slices, static_cast<const int64_t*>(DataOrNull(kept)),
                                    counts.data<int64_t>()});
  return counts;
}

XTensor RankOver(const XTensor& x, const Axes& over, const RankOptions& options) {
  constexpr const char* kName = "Rank";
  const Profiled profiled(kName);
  if (options.method < RankMethod::Average || options.method > RankMethod::Ordinal)
    Fail(kName, static_cast<int>(options.method), " is not a RankMethod");
  const NoGrad no_grad;
  const Sliced in = SliceUp(kName, x, over, {.mask = options.mask, .skip_nan = options.skip_nan});
  const Slicing& s = in.slicing;
  CheckDisjoint(kName, over, s.device);
  const XTensor ranks = IsPartition(over) ? Empty(s.input, DataType::Float64, x.device())
                                          : Filled(s.input, DataType::Float64, x.device(),
                                                   {kName, NAN, DataType::Float64});
  if (ranks.size() > 0 && s.result.size() > 0) {
    const HeldSlices held(in, LayoutForSorting(s), static_cast<bool>(options.descending), true);
    const XTensor kept = CountKept(in);
    Launch(x.device(),
           RankKernel{held.slices, options.method, static_cast<const int64_t*>(DataOrNull(kept)),
                      ranks.data<double>()});
  }
  return RestoreOrder(ranks, s);
}

}  // namespace sheaf::detail

// ReduceSeveral puts the median and the count among the reductions that share a fold.
#include "sheaf/core/reduce/several.h"

#include <algorithm>
#include <functional>

#include "sheaf/core/order/order.h"
#include "sheaf/core/order/rank.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/fold_several.h"
#include "sheaf/core/reduce/widen.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"

namespace sheaf::detail {
namespace {

bool IsFolded(Reduction reduction) {
  return reduction >= Reduction::Sum && reduction <= Reduction::Std;
}

void CheckSeveral(const char* name, const std::vector<Reduction>& reductions,
                  const ReduceOptions& options) {
  using enum Reduction;
  if (reductions.empty()) Fail(name, "there are no reductions");
  for (int64_t place = 0; const Reduction each : reductions) {
    if (!IsFolded(each) && each != Median && each != Count)
      Fail(name, "reduction ", place,
           " is not Sum, Mean, Max, Min, Variance, Std, Median or Count");
    const int64_t first = std::ranges::find(reductions, each) - reductions.begin();
    if (first != place) Fail(name, "reductions ", first, " and ", place, " are the same");
    ++place;
  }
  if (options.keep_dim) Fail(name, "does not take the option `keep_dim`");
  const auto corrects = [](Reduction each) { return each == Variance || each == Std; };
  if (options.correction && std::ranges::none_of(reductions, corrects))
    Fail(name, "the option `correction` needs Variance or Std");
}

}  // namespace

XTensor ReduceSeveralOver(const XTensor& x, const std::vector<Reduction>& reductions,
                          const Axes& over, const ReduceOptions& options) {
  constexpr const char* kName = "ReduceSeveral";
  CheckFloat(kName, x);
  if (IsHalf(x.dtype())) {
    const auto again = [&](const XTensor& wide, const auto&... rest) {
      return ReduceSeveralOver(wide, reductions, rest...);
    };
    return ThroughFloat32(kName, again, x, over, options);
  }
  CheckSeveral(kName, reductions, options);
  std::vector<Reduction> folded = reductions;
  if (std::erase_if(folded, std::not_fn(IsFolded)) == 0)
    return FoldSeveral(x, folded, over, options);

  const Slicing s = SliceUp(kName, x, over, options, kEmpty | kCorrection).slicing;
  const int dim = s.bags ? 1 : s.first;
  const XTensor folds = folded.empty() ? XTensor() : FoldSeveral(x, folded, over, options);
  ReduceOptions others{.mask = options.mask, .skip_nan = options.skip_nan};
  std::vector<XTensor> parts;
  for (int64_t taken = 0; const Reduction reduction : reductions) {
    if (IsFolded(reduction)) {
      parts.push_back(Slice(folds, taken, taken + 1, dim));
      ++taken;
      continue;
    }
    const bool is_median = reduction == Reduction::Median;
    others.empty = is_median ? options.empty : std::nullopt;
    const XTensor one = (is_median ? ReduceMedianOver : CountOver)(x, over, others);
    parts.push_back(Unsqueeze(Cast(one, x.dtype()), dim));
  }
  return Concatenate(parts, dim);
}

}  // namespace sheaf::detail

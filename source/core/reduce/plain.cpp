#include "sheaf/core/reduce/plain.h"

#include <algorithm>
#include <cmath>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/omit.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"

namespace sheaf::detail {

XTensor RecordedSum(const XTensor& x, const Slicing& slicing) {
  return Record(
      "ReduceSum", SumSlices(x, slicing), {x}, {},
      [slicing](const Step& step) { return RecordedSpread("Expand", step.grad, slicing); },
      kRecorded);
}

XTensor RecordedSpread(const char* name, const XTensor& y, const Slicing& slicing) {
  const auto spread = [&] { return Spread(y, slicing); };
  return Record(
      name, MakeValues(slicing.input, y.dtype(), {}, spread), {y}, {},
      [slicing](const Step& step) { return RecordedSum(step.grad, slicing); }, kRecorded);
}

XTensor InclusionMask(const XTensor& like, const XTensor& mask, const XTensor& numbers) {
  const XTensor ones = Ones(like.shape(), like.device(), like.dtype());
  return Converted(BlankInto(ones, ones, mask, numbers), DataType::Bool);
}

XTensor NonzeroOr1(const XTensor& x) { return Where(Equal(x, 0), 1, x); }

PlainSlices::PlainSlices(const Sliced& in) {
  const Sliced own = Consecutive(in);
  x = own.x;
  weights = own.weights;
  slicing = own.slicing;
  Keep(InclusionMask(x, own.mask, own.skips_nan ? x : Nothing()));
}

void PlainSlices::Keep(const XTensor& flags) {
  kept = kept.defined() ? LogicalAnd(kept, flags) : flags;
  x = Where(kept, x, 0);
  if (weights.defined()) weights = Where(kept, weights, 0);
}

XTensor PlainSlices::Sum(const XTensor& terms) const {
  return RecordedSum(Where(kept, terms, 0), slicing);
}

XTensor PlainSlices::Count() const { return Converted(SumSlices(kept, slicing), x.dtype()); }

XTensor PlainSlices::Peak(const XTensor& terms) const {
  return FoldSlices({terms, {}, slicing, false, kept}, Fold::Extreme).values;
}

XTensor PlainMean(const PlainSlices& in) { return in.Sum(in.x) / NonzeroOr1(in.Count()); }

XTensor PlainWeighted(const PlainSlices& in, bool is_mean) {
  if (!is_mean) return in.Sum(in.x * in.weights);
  // Measured from about their mean, the values lose no digits to their common part.
  const XTensor rough = FoldSlices({in.x, in.weights, in.slicing}, Fold::WeightedMean).values;
  const XTensor centres = in.Spread(Where(Less(Abs(rough), HUGE_VAL), rough, 0));
  const XTensor sum = in.Sum((in.x - centres) * in.weights);
  const XTensor total = in.Sum(in.weights);
  return Where(Equal(total, 0), 0, sum / NonzeroOr1(total));
}

XTensor PlainDispersion(const PlainSlices& in, double correction, bool root) {
  // Measured from one of them, equal values have no deviation at all.
  PlainSlices shifted = in;
  shifted.x = Where(in.kept, in.x - in.Spread(in.Peak(in.x)), 0);
  const XTensor deviations = shifted.x - in.Spread(PlainMean(shifted));
  const XTensor count = in.Count();
  const XTensor variance =
      in.Sum(deviations * deviations) / Where(Greater(count, 1), Maximum(count - correction, 0), 1);
  return root ? Where(Equal(variance, 0), 0, Sqrt(NonzeroOr1(variance))) : variance;
}

XTensor PlainExtreme(const PlainSlices& in, bool smallest) {
  const Sliced sliced{in.x, {}, in.slicing, false, in.kept};
  return Take(
      "ReduceMax", sliced,
      FoldSlices(sliced, Fold::ArgExtreme, {.smallest = smallest}, Extra::OnlyIndices).extra);
}

XTensor PlainLogSumExp(PlainSlices in) {
  const XTensor peaks = in.Spread(in.Peak(in.x));
  in.Keep(NotEqual(Abs(peaks), HUGE_VAL));
  return Log(NonzeroOr1(in.Sum(Exp(Where(in.kept, in.x - peaks, 0)))));
}

XTensor PlainNorm(PlainSlices in, double p) {
  const XTensor peak = in.Peak(Abs(in.x));
  const XTensor peaks = in.Spread(peak);
  in.Keep(LogicalAnd(NotEqual(peaks, 0), NotEqual(peaks, HUGE_VAL)));
  if (std::isinf(p)) {
    in.Keep(Equal(Abs(in.x), peaks));
    in.x = Abs(in.x);
    return PlainMean(in);
  }
  // Only an even power is smooth at 0.
  const bool is_even = std::fmod(p, 2) == 0;
  if (!is_even) in.Keep(NotEqual(in.x, 0));
  const XTensor ratios = Where(in.kept, (is_even ? in.x : Abs(in.x)) / Where(in.kept, peaks, 1), 1);
  const XTensor sum = in.Sum(Power(ratios, p));
  return Power(NonzeroOr1(sum), 1 / p) * Where(Equal(sum, 0), 0, peak);
}

// Each round multiplies an element by the one that is so many rows further on in its slice. Nothing
// is divided, so zeros are like any other factor.
XTensor PlainProduct(const PlainSlices& in) {
  const Layout& sizes = in.slicing.sizes;
  const Shape rows{sizes.rows, sizes.inner};
  const XTensor numbers = Counting(in.slicing.result.size(), DataType::Int64, in.x.device());
  const XTensor owners = View(detail::Spread(numbers, in.slicing), rows);
  XTensor x = Reshape(Cast(Where(in.kept, in.x, 1), DataType::Float64), rows);
  for (int64_t gap = 1; gap < std::min(sizes.longest, sizes.rows); gap *= 2) {
    const auto further = [&](const XTensor& y) {
      return Pad(Slice(y, gap, sizes.rows), 0, gap, 0, {.fill = -1});
    };
    x = x * Where(Equal(owners, further(owners)), further(x), 1);
  }
  const XTensor is_first =
      NotEqual(owners, Slice(Pad(owners, 1, 0, 0, {.fill = -1}), 0, sizes.rows));
  return Cast(RecordedSum(Reshape(Where(is_first, x, 0), in.slicing.input), in.slicing),
              in.x.dtype());
}

}  // namespace sheaf::detail

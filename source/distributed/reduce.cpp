// Each rank reduces its own rows, and the results are joined in Float64. All is recorded
// operations, which give the gradients.
#include <array>
#include <cmath>

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/distributed/across.h"
#include "sheaf/distributed/agreement.h"
#include "sheaf/distributed/exchange.h"
#include "sheaf/distributed/portion.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {
namespace {

XTensor Wide(const XTensor& x) { return x.defined() ? Cast(x, DataType::Float64) : x; }
XTensor IsFinite(const XTensor& x) { return Less(Abs(x), HUGE_VAL); }

XTensor CountOf(const Portion& in) {
  return Combined(in.IncludedCounts(), Reduction::Sum, in.group);
}

/// For results that are right for an empty slice as they are, unless the options give another
/// value.
XTensor OrGivenEmpty(const Portion& in, const XTensor& values) {
  return in.empty ? Where(Equal(CountOf(in), 0), *in.empty, values) : values;
}

/// The sum of `terms` with the weights, all in Float64.
XTensor WideSum(const Portion& in, const XTensor& terms) {
  ReduceOptions options = in.options;
  options.weights = Wide(options.weights);
  options.edge_weights = Wide(options.edge_weights);
  return Summed(in.name, ReduceSumOver(Wide(terms), in.over, options), in.group);
}

/// `sums / divisor`. One rank's sum can overflow where that does not, and is then taken again.
XTensor Quotient(const Portion& in, const XTensor& sums, const XTensor& divisor) {
  const XTensor is_sound = IsFinite(Detach(sums));
  if (ReduceMin(is_sound).Item<bool>()) return sums / divisor;
  return Where(is_sound, sums / divisor, WideSum(in, Wide(in.x) * kShrink) / divisor / kShrink);
}

XTensor SumAcross(const Portion& in) {
  const XTensor own = ReduceSumOver(in.x, in.over, in.options);
  const XTensor sums = IsFloat(own.dtype()) ? Quotient(in, Summed(in.name, Wide(own), in.group),
                                                       Ones({}, own.device(), DataType::Float64))
                                            : Summed(in.name, own, in.group);
  return OrGivenEmpty(in, sums);
}

XTensor MeanAcross(const Portion& in) {
  XTensor sums, totals;
  if (in.options.weights.defined() || in.options.edge_weights.defined()) {
    // A product can underflow, and one rank's weights can total 0 where their terms do not.
    const XTensor ones = Ones(in.x.shape(), in.x.device(), DataType::Float64);
    sums = WideSum(in, in.x);
    totals = WideSum(in, in.options.skip_nan ? Where(IsNan(in.x), NAN, ones) : ones);
  } else {
    sums = Summed(in.name, Wide(ReduceSumOver(in.x, in.over, in.options)), in.group);
    totals = Wide(CountOf(in));
  }
  return in.OrEmpty(Equal(totals, 0), Quotient(in, sums, NonzeroOr1(totals)), NAN);
}

/// The value of `exact`, with the gradient of `recorded`.
XTensor WithEdge(const XTensor& exact, const XTensor& recorded) {
  return exact + (recorded - Detach(recorded));
}

/// Chan's merge of the ranks' moments. Their means are measured from one of the values, so a large
/// common offset costs no digits; and all is halved, so that no difference overflows.
XTensor DispersionAcross(const Portion& in, double correction, bool root) {
  const XTensor states = Wide(FoldSlices(in.sliced, Fold::Moments, {}, Extra::States).extra);
  const Shape& shape = in.sliced.slicing.result;
  const auto field = [&](int i) { return View(states, shape, i * shape.size()); };
  const XTensor scale = field(MomentFields::kScale), own = Wide(in.IncludedCounts()),
                has_some = Greater(own, 0);
  const XTensor count = Combined(own, Reduction::Sum, in.group), share = own / NonzeroOr1(count);
  const XTensor pivot = Where(has_some, field(MomentFields::kPivot) * 0.5 / scale, -HUGE_VAL);
  XTensor mean = Where(has_some,
                       (pivot - Combined(pivot, Reduction::Max, in.group)) +
                           field(MomentFields::kMean) * 0.5 / scale,
                       0);
  XTensor spread = Where(has_some, Sqrt(field(MomentFields::kSquares) / own) * 0.5 / scale, 0);
  ReduceOptions options = in.options;
  options.empty = 0;
  if (IsTracked(in.x)) {
    mean = WithEdge(mean, Wide(ReduceMeanOver(in.x, in.over, options)) * 0.5);
    spread = WithEdge(spread, Wide(ReduceStdOver(in.x, in.over, options)) * 0.5);
  }
  const XTensor gap = Where(has_some, mean - Summed(in.name, share * mean, in.group), 0);
  const XTensor unit = NonzeroOr1(Combined(Maximum(Abs(gap), spread), Reduction::Max, in.group));
  XTensor squares = Power(gap / unit, 2) + Power(spread / unit, 2);
  if (IsTracked(in.x)) {
    // A deviation of 0 has no second derivative, but its square has.
    const XTensor variance = Wide(ReduceVarianceOver(in.x, in.over, options));
    squares = squares + Where(Equal(spread, 0), variance, 0) * 0.25 / unit / unit;
  }
  const XTensor freedom = Where(Equal(count, 0), 1, Maximum(count - correction, 0));
  const XTensor variance = Summed(in.name, own * squares, in.group) / freedom;
  return in.OrEmpty(Equal(count, 0),
                    root ? Where(Equal(variance, 0), 0, Sqrt(NonzeroOr1(variance))) * unit * 2
                         : variance * unit * unit * 4,
                    NAN);
}

XTensor LogSumExpAcross(const Portion& in) {
  const XTensor own = Wide(ReduceLogSumExpOver(in.x, in.over, in.options));
  const XTensor peak = Combined(own, Reduction::Max, in.group), is_finite = IsFinite(peak);
  const XTensor sums = Summed(in.name, Exp(Where(is_finite, own - peak, 0)), in.group);
  return OrGivenEmpty(in, peak + Log(sums));
}

XTensor Joined(const Portion& in, Reduction reduction, double correction) {
  using enum Reduction;
  if (reduction == Sum) return SumAcross(in);
  if (reduction == Mean) return MeanAcross(in);
  if (reduction == LogSumExp) return LogSumExpAcross(in);
  if (reduction == Max || reduction == Min) return OrGivenEmpty(in, in.Extreme(reduction == Min));
  return DispersionAcross(in, correction, reduction == Std);
}

}  // namespace

const char* NameOf(const char* operation, Reduction reduction) {
  constexpr std::array kNames = {"Sum",      "Mean", "Max",       "Min",
                                 "Variance", "Std",  "LogSumExp", "Median"};
  const auto number = static_cast<size_t>(reduction);
  if (reduction == Reduction::Mode)
    Fail(operation, "the mode would need all the rows; AllGather them");
  if (number >= kNames.size()) {
    Fail(operation, static_cast<int>(reduction),
         " is not a Reduction that ranks can share; AllGather the rows");
  }
  return kNames[number];
}

XTensor ReduceAcrossOver(const XTensor& x, Reduction reduction, const Axes& over,
                         const Group& group, const ReduceOptions& options, const char* name) {
  using enum Reduction;
  if (reduction == Median) return QuantileAcrossOver(x, 0.5, over, group, options, name);
  double correction = 0;
  std::optional<Portion> in;
  DataType dtype = {};
  Agree(name, group, [&](std::ostream& out) {
    out << "a " << NameOf(name, reduction) << " of ";
    in.emplace(out, name, x, over, group, options,
               reduction == Sum || reduction == Mean       ? kWeights | kEdgeWeights
               : reduction == Variance || reduction == Std ? kCorrection
                                                           : kEmpty);
    if (reduction != Sum && reduction != Max && reduction != Min) CheckFloat(name, x);
    correction = CorrectionOf(name, options);
    if (correction != 0) out << ", with a correction of " << correction;
    dtype = reduction == Sum && !IsFloat(x.dtype()) ? DataType::Int64 : x.dtype();
    EmptyValue(name, options, dtype, 0);
  });
  return Cast(Joined(*in, reduction, correction), dtype);
}

}  // namespace sheaf::detail

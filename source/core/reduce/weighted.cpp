#include "sheaf/core/reduce/weighted.h"

#include <utility>

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/fold/heads.h"
#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/reduce/arrange.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/record.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {
namespace {

using MeanState = WeightedMeanFields;

/// A head up to this wide is summed by one warp or thread.
constexpr int64_t kWidestHead = 1 << 14;

/// Records a link with the input and the weights, each saved only if the other's gradient is
/// wanted.
template <class Rule>
XTensor RecordWeighted(bool is_mean, const Sliced& in, const Folded& out, Rule&& rule) {
  const bool for_weights = IsTracked(in.weights);
  return RecordKept(is_mean ? "ReduceMean" : "ReduceSum", in, out.values, {in.x, in.weights},
                    {IsTracked(in.x) ? in.weights : Nothing(), for_weights ? in.x : Nothing(),
                     out.extra, for_weights && out.extra.defined() ? out.values : Nothing()},
                    std::forward<Rule>(rule),
                    OfSlices(in, for_weights, [is_mean](const PlainSlices& all) {
                      return PlainWeighted(all, is_mean);
                    }));
}

/// The gradient of weights of `shape`, which are not one for each element.
XTensor GradientOfWeights(const XTensor& x, const XTensor& grad, const Slicing& s,
                          const Shape& shape) {
  int end = shape.order();
  while (end > s.end && shape[end - 1] == 1) --end;
  const int64_t width = SizeBetween(s.input, end, shape.order());
  if (s.sizes.overlaps || width == 1 || width > kWidestHead || shape.size() * width != x.size())
    return SumTo(x, shape, Spread(grad, s));
  return HeadDots(x, grad, s, width, shape, s.bags ? s.bags->MembersOn(x.device()) : XTensor());
}

/// Whether one of the weights that `step` is for serves both elements that are left out and others.
bool MixesOmitted(bool omits, const Step& step) {
  return omits && SavedOmission(step).IsMixedIn(step.shape);
}

/// The gradient of a mean's weights: the sums of `grad / total` times `x - mean`. That quotient can
/// leave the range where the sums do not, so a power of two, the lift, moves to the other factor.
XTensor GradientOfMeansWeights(const Step& step, const Slicing& s, bool omits, Saved x,
                               Saved states, Saved mean) {
  const Operand grad = PerSlice(step.grad, s);
  const Operand scale = PerSlice(states, s, MeanState::kScale);
  const Operand total = PerSlice(states, s, MeanState::kTotal);
  const XTensor lifts = MapSlices(x, s, Formula::MeanWeightLift, {grad, scale, total});
  const XTensor factors =
      MapSlices(x, s, Formula::MeanWeightFactor, {grad, scale, total, PerSlice(lifts, s)});
  const auto terms = [&](const Operand& factor) {
    return MapElements(x, s, Formula::MeanWeightGradient,
                       {factor, PerElement(x, s), PerSlice(mean, s),
                        PerSlice(states, s, MeanState::kRest), PerSlice(lifts, s)});
  };
  const auto kept = [&](const XTensor& all) {
    return MixesOmitted(omits, step) ? SavedOmission(step).Blanked(all) : all;
  };
  if (s.sizes.overlaps) return SumTo(kept(terms(PerSlice(factors, s))), step.shape);
  return SumTo(kept(terms(Constant(1))), step.shape, kept(Spread(factors, s)));
}

/// Checks a vector of weights for the edges, or a matrix with a column for each head, and returns
/// how many heads there are.
int64_t CountHeads(const char* name, const Sliced& in, const XTensor& weights) {
  CheckFloat(name, in.x);
  CheckAlike(name, in.x, weights);
  const std::shared_ptr<const Bags>& bags = in.slicing.bags;
  if (!bags || !bags->has_sources())
    Fail(name, "edge_weights need bags from FromEdges or FromLists; here use weights");
  if (in.weights.defined()) Fail(name, "takes weights or edge_weights, not both");
  const int64_t heads = weights.order() > 1 ? weights.dim(1) : 1;
  if (weights.order() == 0 || weights.order() > in.x.order() || weights.dim(0) != bags->edges() ||
      weights.size() != bags->edges() * heads || (heads != 1 && heads != in.x.dim(1))) {
    Fail(name, "edge_weights of shape ", weights.shape(), " are not one for each of ",
         bags->edges(), " edges, or for each edge and each head along dimension 1 of ",
         in.x.shape());
  }
  return heads;
}

/// Weights that are one row for each edge, in the order of the members; recorded.
XTensor ByMember(const XTensor& weights, const Slicing& s) {
  const XTensor edges = s.bags->EdgesOn(s.device);
  if (!edges.defined()) return weights;
  return IsTracked(weights) ? GatherRows(weights, edges) : TakeRows(weights, edges);
}

/// Each member's weight over the total of its bag.
XTensor SharesOf(const XTensor& weights, const Slicing& s) {
  const Slicing members = InBags(weights.shape(), Bags::Of(s.bags->OfMembers(s.device)), s.device);
  const XTensor states =
      FoldSlices({weights, weights, members}, Fold::WeightedMean, {}, Extra::States).extra;
  return MapElements(
      weights, members, Formula::WeightedMeanGradient,
      {Constant(1), PerElement(weights, members), PerSlice(states, members, MeanState::kScale),
       PerSlice(states, members, MeanState::kTotal)});
}

}  // namespace

XTensor WeightedSum(const Sliced& in, const FoldOptions& options) {
  const Folded out = FoldOnce(in, Fold::Dot, options);
  return RecordWeighted(
      false, in, out,
      [s = in.slicing, omits = in.omits()](const Step& step, Saved weights, Saved input) {
        if (MixesOmitted(omits, step)) {
          const SavedOmission omission(step);
          return SumTo(omission.Blanked(input), step.shape, omission.Blanked(Spread(step.grad, s)));
        }
        if (step.shape != s.input) return GradientOfWeights(input, step.grad, s, step.shape);
        // The input's gradient is the weights times the result's, and the other way round.
        const Weighting other(step.input == 0 ? weights : input, s);
        return MapElements(step.grad, s, Formula::Multiply, {PerSlice(step.grad, s), other.operand},
                           other.width);
      });
}

XTensor WeightedMean(const Sliced& in, const FoldOptions& options) {
  const Folded out =
      FoldOnce(in, Fold::WeightedMean, options, StatesIf(IsTracked(in.x) || IsTracked(in.weights)));
  return RecordWeighted(
      true, in, out,
      [s = in.slicing, omits = in.omits()](const Step& step, Saved weights, Saved input,
                                           Saved states, Saved result) {
        if (step.input == 1) return GradientOfMeansWeights(step, s, omits, input, states, result);
        const Weighting weighting(weights, s);
        return MapElements(
            step.grad, s, Formula::WeightedMeanGradient,
            {PerSlice(step.grad, s), weighting.operand, PerSlice(states, s, MeanState::kScale),
             PerSlice(states, s, MeanState::kTotal)},
            weighting.width);
      });
}

XTensor EdgeWeighted(const char* name, bool is_mean, const Sliced& in, const XTensor& weights,
                     const FoldOptions& options) {
  const int64_t heads = CountHeads(name, in, weights);
  const Slicing& s = in.slicing;
  std::vector<int64_t> dims(in.x.order(), 1);
  dims[0] = weights.dim(0);
  if (heads != 1) dims[1] = heads;
  if (in.omits() && (IsTracked(weights) || (is_mean && IsTracked(in.x)))) {
    // These gradients are sums over each edge's elements, of which some may be left out.
    Sliced copies = GatherMembers(in);
    copies.weights = ByMember(Reshape(weights, dims), s);
    return is_mean ? WeightedMean(copies, options) : WeightedSum(copies, options);
  }
  const XTensor ordered = ByMember(View(weights, dims), s);
  const bool for_weights = IsTracked(weights);
  const Folded out =
      FoldOnce({in.x, ordered, s, true, in.mask, in.skips_nan},
               is_mean ? Fold::WeightedMean : Fold::Dot, options, StatesIf(is_mean && for_weights));
  return RecordKept(
      name, in, out.values, {in.x, weights},
      {IsTracked(in.x) ? ordered : Nothing(), for_weights ? in.x : Nothing(), out.extra,
       out.extra.defined() ? out.values : Nothing()},
      [s, heads, is_mean](const Step& step, Saved factors, Saved input, Saved states,
                          Saved result) {
        if (step.input == 0) {
          const Slicing back = Transposed(s);
          const XTensor turned = ByMember(is_mean ? SharesOf(factors, s) : factors, back);
          return FoldSlices({step.grad, turned, back, true}, Fold::Dot).values;
        }
        const XTensor edges = s.bags->EdgesOn(s.device);
        const int64_t width = s.sizes.inner / std::max<int64_t>(heads, 1);
        if (!is_mean) return HeadDots(input, step.grad, s, width, step.shape, edges);
        const Operand scale = PerSlice(states, s, MeanState::kScale);
        const Operand total = PerSlice(states, s, MeanState::kTotal);
        const auto or_0 = [&](const Operand& values) {
          return MapSlices(input, s, Formula::Where, {total, values, Constant(0)});
        };
        // A scale that enlarges comes last, as the quotient could overflow with it.
        const XTensor shrinks = MapSlices(input, s, Formula::Minimum, {scale, Constant(1)});
        const XTensor grad =
            MapSlices(input, s, Formula::WeightedMeanGradient,
                      {PerSlice(step.grad, s), Constant(1), PerSlice(shrinks, s), total});
        return HeadDots(input, grad, s, width, step.shape, edges,
                        {or_0(PerSlice(result, s)), or_0(PerSlice(states, s, MeanState::kRest)),
                         MapSlices(input, s, Formula::Maximum, {scale, Constant(1)})});
      },
      Decomposition(
          {for_weights || in.skips_nan ? in.x : Nothing(), weights},
          [s, dims, is_mean, mask = in.mask, skips_nan = in.skips_nan](Saved x, Saved factors) {
            const Sliced sliced{x, ByMember(Reshape(factors, dims), s), s, true, mask, skips_nan};
            return PlainWeighted(PlainSlices(sliced), is_mean);
          }));
}

}  // namespace sheaf::detail

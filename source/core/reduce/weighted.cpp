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
  return MapElements(weights, members, Formula::WeightedMeanGradient,
                     {Constant(1), PerElement(weights, members), PerSlice(states, members, 0),
                      PerSlice(states, members, 1)});
}

}  // namespace

XTensor WeightedSum(const Sliced& in, const FoldOptions& options) {
  const Folded out = FoldSlices(in, Fold::Dot, options);
  return RecordWeighted(false, in, out,
                        [s = in.slicing](const Step& step, Saved weights, Saved input) {
                          if (step.shape != s.input)
                            return GradientOfWeights(input, step.grad, s, step.shape);
                          // The input's gradient is the weights times the result's, and the other
                          // way round.
                          const Weighting other(step.input == 0 ? weights : input, s);
                          return MapElements(step.grad, s, Formula::Multiply,
                                             {PerSlice(step.grad, s), other.operand}, other.width);
                        });
}

XTensor WeightedMean(const Sliced& in, const FoldOptions& options) {
  const Folded out = FoldSlices(in, Fold::WeightedMean, options,
                                StatesIf(IsTracked(in.x) || IsTracked(in.weights)));
  return RecordWeighted(
      true, in, out,
      [s = in.slicing](const Step& step, Saved weights, Saved input, Saved states, Saved result) {
        const Operand grad = PerSlice(step.grad, s);
        const Operand scale = PerSlice(states, s, 0);
        const Operand total = PerSlice(states, s, 1);
        if (step.input == 0) {
          const Weighting weighting(weights, s);
          return MapElements(step.grad, s, Formula::WeightedMeanGradient,
                             {grad, weighting.operand, scale, total}, weighting.width);
        }
        if (s.sizes.overlaps) {
          return SumTo(MapElements(step.grad, s, Formula::MeanWeightGradient,
                                   {grad, PerElement(input, s), PerSlice(result, s), scale, total}),
                       step.shape);
        }
        const XTensor slopes =
            MapElements(step.grad, s, Formula::MeanWeightSlope,
                        {PerElement(input, s), PerSlice(result, s), scale, total});
        return SumTo(slopes, step.shape,
                     MapElements(step.grad, s, Formula::Where, {total, grad, Constant(0)}));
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
    copies.weights = BroadcastTo(ByMember(Reshape(weights, dims), s), copies.x.shape());
    return is_mean ? WeightedMean(copies, options) : WeightedSum(copies, options);
  }
  const XTensor ordered = ByMember(View(weights, dims), s);
  const bool for_weights = IsTracked(weights);
  const Folded out = FoldSlices({in.x, ordered, s, true, in.mask, in.skips_nan},
                                is_mean ? Fold::WeightedMean : Fold::Dot, options,
                                StatesIf(is_mean && for_weights));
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
        const Operand total = PerSlice(states, s, 1);
        const XTensor grad =
            MapSlices(input, s, Formula::WeightedMeanGradient,
                      {PerSlice(step.grad, s), Constant(1), PerSlice(states, s, 0), total});
        const XTensor mean =
            MapSlices(input, s, Formula::Where, {total, PerSlice(result, s), Constant(0)});
        return HeadDots(input, grad, s, width, step.shape, edges, mean);
      },
      PlainForm(
          {for_weights || in.skips_nan ? in.x : Nothing(), weights},
          [s, dims, is_mean, mask = in.mask, skips_nan = in.skips_nan](Saved x, Saved factors) {
            const Sliced sliced{x, ByMember(Reshape(factors, dims), s), s, true, mask, skips_nan};
            return PlainWeighted(PlainSlices(sliced), is_mean);
          }));
}

XTensor PoolHeads(const XTensor& x, const XTensor& weights, const Segments& bags) {
  const int64_t heads = weights.dim(1);
  const int64_t width = x.dim(1);
  const Slicing s = InBags({x.dim(0), heads, width}, Bags::Of(bags), x.device());
  const XTensor y = SumSlices(x, s, View(weights, {x.dim(0), heads, 1}));
  return Record(
      "ReduceSum", View(y, {bags.size(), heads * width}), {x, weights},
      {IsTracked(x) ? weights : Nothing(), IsTracked(weights) ? x : Nothing()},
      [s, width](const Step& step, Saved factors, Saved input) {
        if (step.input == 0)
          return MixHeads(factors, step.grad, InBags(step.shape, s.bags, s.device));
        return HeadDots(input, step.grad, s, width, step.shape, s.bags->MembersOn(s.device));
      },
      PlainForm({IsTracked(weights) ? x : Nothing(), weights}, [s](Saved input, Saved factors) {
        return RecordedSum(Unsqueeze(input, 1) * Unsqueeze(factors, 2), s);
      }));
}

}  // namespace sheaf::detail

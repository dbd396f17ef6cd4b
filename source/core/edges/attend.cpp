// Attention over edges: scores, their softmax, and the weighted sum.
#include "sheaf/core/edges/attend.h"

#include <cmath>

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/edges/at_once.h"
#include "sheaf/core/edges/graph.h"
#include "sheaf/core/edges/loops.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/shapes.h"

namespace sheaf {

using namespace detail;

namespace {

/// Checks what scores are made of, and returns how many heads they have.
int64_t CountScoredHeads(const char* name, const XTensor& sources, const XTensor& targets,
                         const Segments& edges, const EdgeScoreOptions& options) {
  EdgesOf(name, edges, sources);
  CheckAlike(name, sources, targets);
  const bool has_width = options.kind != EdgeScore::Gat;
  const int head_dims = sources.order() - 1 - has_width;
  if (head_dims < 0 || head_dims > 1) {
    Fail(name, "source_rows of shape ", sources.shape(), " are not ",
         has_width ? "[rows, heads, width] or [rows, width]" : "[rows, heads] or [rows]");
  }
  const Shape wanted = WithLength(sources.shape(), 0, edges.size());
  if (targets.shape() != wanted)
    Fail(name, "target_rows must have the shape ", wanted, ", not ", targets.shape());
  if (options.vector.defined() != (options.kind == EdgeScore::GatV2))
    Fail(name, "GATv2's scores need a vector, and no others take one");
  if (options.vector.defined()) {
    CheckAlike(name, sources, options.vector);
    if (options.vector.shape() != WithRows(sources.shape(), {})) {
      Fail(name, "a vector of shape ", options.vector.shape(), " is not like a row of ",
           sources.shape());
    }
  }
  if (options.slope && options.kind == EdgeScore::Dot) Fail(name, "a dot product has no slope");
  if (!std::isfinite(options.scale) || !std::isfinite(options.slope.value_or(0)))
    Fail(name, "the scale and the slope must be finite");
  return head_dims == 1 ? sources.dim(1) : 1;
}

XTensor ScoresOn(const char* name, const Graph& graph, const XTensor& sources,
                 const XTensor& targets, int64_t heads, const EdgeScoreOptions& options,
                 bool hides_loops = false) {
  const Scoring scoring{options.scale, SlopeOf(options), hides_loops};
  const XTensor others = InHeads(sources, heads);
  const XTensor own = InHeads(targets, heads);
  if (options.kind == EdgeScore::Dot) return WalkDots(name, graph, others, own, scoring);
  const XTensor vector = options.vector.defined()
                             ? Reshape(AtLeast32Bits(options.vector), WithRows(others.shape(), {}))
                             : XTensor();
  return WalkRectified(name, graph, others, own, vector, scoring);
}

/// The sums of `values` with weights of `[edges, heads]`, in the type and the shape of the values.
XTensor SumsOfShares(const char* name, const Graph& graph, const XTensor& values,
                     const XTensor& shares) {
  const XTensor sums = WalkSums(name, graph, InHeads(values, shares.dim(1)), shares);
  return Cast(Reshape(sums, WithLength(values.shape(), 0, sums.dim(0))), values.dtype());
}

/// A softmax that gives 0 where all of a bag's scores are minus infinity. A compiled gradient runs
/// it again, as the row of SoftmaxSum makes no room for it.
XTensor SharesOfFinite(const XTensor& scores, const Graph& graph) {
  const Stash::Pause pause;
  return Softmax(scores, graph.Groups(), {.mask = NotEqual(scores, -HUGE_VAL)});
}

/// AttendOverEdges with a score and a share for each edge. All its tensors are in `in`.
XTensor AttendInSteps(const char* name, const std::shared_ptr<const Bags>& bags, const Attended& in,
                      int64_t heads, EdgeAttentionOptions options) {
  const Device device = in.values.device();
  const Graph graph = WithLoops(bags, device, options.loops);
  options.score.vector = in.vector;
  XTensor shares = Softmax(ScoresOn(name, graph, in.sources, in.targets, heads, options.score,
                                    options.loops == Loops::Replace),
                           graph.Groups());
  if (const XTensor& factors = in.factors; factors.defined()) {
    const XTensor origins =
        options.loops == Loops::Keep ? bags->EdgesOn(device) : OriginsWithLoops(*bags, device);
    shares = shares * AtLeast32Bits(origins.defined() ? GatherRows(factors, origins) : factors);
  }
  const XTensor y = SumsOfShares(name, graph, in.values, shares);
  return in.bias.defined() ? y + in.bias : y;
}

void CheckRowForEachEdge(const char* name, const XTensor& scores, const Bags& bags) {
  CheckFloat(name, scores);
  if (scores.order() > 0 && scores.dim(0) == bags.edges()) return;
  Fail(name, "scores of shape ", scores.shape(), " do not have a row for each of ", bags.edges(),
       " edges");
}

}  // namespace

XTensor ScoreEdges(const XTensor& source_rows, const XTensor& target_rows, const Segments& edges,
                   const EdgeScoreOptions& options) {
  constexpr const char* kName = "ScoreEdges";
  const int64_t heads = CountScoredHeads(kName, source_rows, target_rows, edges, options);
  const Graph graph{Bags::Of(edges), source_rows.device(), Graph::Order::AsGiven};
  return Cast(ScoresOn(kName, graph, source_rows, target_rows, heads, options),
              source_rows.dtype());
}

XTensor SoftmaxOverEdges(const XTensor& scores, const Segments& edges) {
  constexpr const char* kName = "SoftmaxOverEdges";
  const Bags& bags = *EdgesOf(kName, edges);
  CheckRowForEachEdge(kName, scores, bags);
  return Softmax(scores, bags.OfEdges(scores.device()));
}

XTensor detail::SoftmaxSumOverEdges(const XTensor& x, const XTensor& scores,
                                    const Segments& edges) {
  constexpr const char* kName = "SoftmaxSum";
  const Graph graph{EdgesOf(kName, edges, x), x.device(), Graph::Order::AsGiven};
  CheckAlike(kName, x, scores);
  CheckRowForEachEdge(kName, scores, *graph.bags);
  const int64_t heads = scores.order() > 1 ? scores.dim(1) : 1;
  if (scores.order() > 2 || (heads != 1 && (x.order() < 2 || x.dim(1) != heads))) {
    Fail(kName, "scores of shape ", scores.shape(),
         " are not one for each edge, or for each edge and each head along dimension 1 of ",
         x.shape());
  }
  const XTensor columns = Reshape(AtLeast32Bits(scores), Shape{scores.dim(0), heads});
  return SumsOfShares(kName, graph, x, SharesOfFinite(columns, graph));
}

XTensor AttendOverEdges(const XTensor& values, const XTensor& source_rows,
                        const XTensor& target_rows, const Segments& edges,
                        const EdgeAttentionOptions& options) {
  constexpr const char* kName = "AttendOverEdges";
  const std::shared_ptr<const Bags>& bags = EdgesOf(kName, edges, values);
  CheckAlike(kName, values, source_rows);
  const int64_t heads = CountScoredHeads(kName, source_rows, target_rows, edges, options.score);
  if (values.order() == 3 ? values.dim(1) != heads : values.order() != 2 || heads != 1)
    Fail(kName, "values of shape ", values.shape(), " are not [rows, ", heads, ", width]");
  CheckLoops(kName, *bags, options.loops);
  if (const XTensor& factors = options.factors; factors.defined()) {
    CheckAlike(kName, values, factors);
    const Shape wanted{bags->edges() + (options.loops == Loops::Keep ? 0 : bags->size()), heads};
    if (factors.shape() != wanted)
      Fail(kName, "factors must have the shape ", wanted, ", not ", factors.shape());
  }
  if (const XTensor& bias = options.bias; bias.defined()) {
    CheckAlike(kName, values, bias);
    const Shape all = WithLength(values.shape(), 0, bags->size());
    if (bias.shape() != all && bias.shape() != WithRows(all, {}))
      Fail(kName, "a bias of shape ", bias.shape(), " is not like ", all, " or a row of that");
  }
  const Attended in{values,       source_rows,    target_rows, options.score.vector,
                    options.bias, options.factors};
  EdgeAttentionOptions rest = options;
  rest.score.vector = rest.bias = rest.factors = {};
  const auto in_steps = [bags, heads, rest](const Attended& given) {
    return AttendInSteps(kName, bags, given, heads, rest);
  };
  return AttendsAtOnce(in, heads, options)
             ? AttendAtOnce(kName, {bags, values.device(), Graph::Order::AsGiven}, in, heads,
                            options, in_steps)
             : in_steps(in);
}

}  // namespace sheaf

#include "sheaf/core/edges/graph.h"

#include <algorithm>
#include <utility>

#include "sheaf/core/fold/sum_to.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

/// WalkRectified in simpler operations, with a row for each edge.
XTensor PlainRectified(const Graph& graph, const XTensor& others, const XTensor& own,
                       const XTensor& vector, const Scoring& scoring) {
  const XTensor rows = graph.order == Graph::Order::AsGiven && !graph.bags->is_ranged()
                           ? To(graph.bags->given().sources, graph.device)
                           : graph.bags->MembersOn(graph.device);
  const XTensor terms = LeakyRectify(
      GatherRows(AtLeast32Bits(others), rows) + Expand(AtLeast32Bits(own), graph.Groups()),
      scoring.slope);
  return ReduceSum(vector.defined() ? terms * vector : terms, 2) * scoring.scale;
}

}  // namespace

const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges) {
  const std::shared_ptr<const Bags>& bags = Bags::Of(edges);
  if (!bags->has_sources()) Fail(operation, "needs bags from FromEdges or FromLists");
  return bags;
}

const std::shared_ptr<const Bags>& EdgesOf(const char* operation, const Segments& edges,
                                           const XTensor& x) {
  CheckFloat(operation, x);
  if (x.order() == 0 || x.dim(0) != edges.rows())
    Fail(operation, "the edges come from ", edges.rows(), " rows, but the shape is ", x.shape());
  return EdgesOf(operation, edges);
}

XTensor InHeads(const XTensor& x, int64_t heads) {
  const int64_t width = SizeBetween(x.shape(), 1, x.order()) / std::max<int64_t>(heads, 1);
  return Reshape(x.device().is_cuda() ? x : AtLeast32Bits(x), Shape{x.dim(0), heads, width});
}

XTensor WalkSums(const char* name, const Graph& graph, const XTensor& x, const XTensor& weights,
                 double scale) {
  return Record(
      name, Walk(WalkPass::Sums, graph, {.others = x, .weights = weights}, {scale}).sums,
      {x, weights}, {IsTracked(weights) ? x : Nothing(), IsTracked(x) ? weights : Nothing()},
      [name, graph, scale](const Step& step, Saved rows, Saved factors) {
        if (step.wanted != 3 || IsRecording()) {
          return step.input == 0 ? WalkSums(name, graph.Reversed(), step.grad, factors, scale)
                                 : WalkDots(name, graph, rows, step.grad, {scale});
        }
        // Both gradients read the result's at the same edges, so one walk gives them.
        if (step.handed_on.empty()) {
          const WalkResults both =
              Walk(WalkPass::SumsAndDots, graph.Reversed(), {step.grad, rows, factors}, {scale});
          step.handed_on = {both.sums, both.dots};
        }
        return std::move(step.handed_on[step.input]);
      },
      kRecorded);
}

XTensor WalkDots(const char* name, const Graph& graph, const XTensor& others, const XTensor& own,
                 const Scoring& scoring) {
  return Record(
      name, Walk(WalkPass::Dots, graph, {others, own}, scoring).dots, {others, own},
      {IsTracked(own) ? others : Nothing(), IsTracked(others) ? own : Nothing()},
      [name, graph, scale = scoring.scale](const Step& step, Saved sources, Saved targets) {
        return step.input == 0 ? WalkSums(name, graph.Reversed(), targets, step.grad, scale)
                               : WalkSums(name, graph, sources, step.grad, scale);
      },
      kRecorded);
}

XTensor WalkRectified(const char* name, const Graph& graph, const XTensor& others,
                      const XTensor& own, const XTensor& vector, const Scoring& scoring) {
  return Record(
      name, Walk(WalkPass::RectifiedDots, graph, {others, own, {}, vector}, scoring).dots,
      {others, own, vector}, {others, own, vector},
      [graph, scoring](const Step& step, Saved sources, Saved targets, Saved factors) {
        using enum WalkPass;
        if (step.input == 0)
          return Walk(Slopes, graph.Reversed(), {targets, sources, step.grad, factors}, scoring)
              .sums;
        if (step.handed_on.empty()) {
          const WalkResults both = Walk(step.wanted & 4 ? SlopesAndSums : Slopes, graph,
                                        {sources, targets, step.grad, factors}, scoring);
          step.handed_on = {both.sums, both.second_sums};
        }
        return step.input == 1 ? std::move(step.handed_on[0])
                               : SumTo(step.handed_on[1], step.shape);
      },
      Decomposition({others, own, vector},
                    [graph, scoring](Saved sources, Saved targets, Saved factors) {
                      return PlainRectified(graph, sources, targets, factors, scoring);
                    }));
}

}  // namespace sheaf::detail

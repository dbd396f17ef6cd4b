// The sum of a graph convolution. One walk does it, unless weights of edges need a gradient.
#include <optional>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/edges/graph.h"
#include "sheaf/core/edges/loops.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"

namespace sheaf {

using namespace detail;

namespace {

constexpr const char* kPropagate = "Propagate";

void CheckOptions(const XTensor& x, const Bags& bags, const PropagateOptions& options) {
  const auto check = [&](const char* role, const XTensor& given, const Shape& wanted) {
    if (!given.defined()) return;
    CheckAlike(kPropagate, x, given);
    if (given.shape() != wanted && (wanted.order() > 0 || given.size() != 1))
      Fail(kPropagate, role, " must have the shape ", wanted, ", not ", given.shape());
  };
  check("edge_weights", options.edge_weights, {bags.edges()});
  check("loop_weight", options.loop_weight, {});
  check("bias", options.bias, WithRows(x.shape(), {}));
  CheckLoops(kPropagate, bags, options.loops);
  if (options.normalize && options.average)
    Fail(kPropagate, "takes normalize or average, not both");
  if (options.loop_weight.defined() && options.loops == Loops::Keep)
    Fail(kPropagate, "loop_weight is for loops that are added or replaced");
  if (options.normalize && bags.rows() != bags.size())
    Fail(kPropagate, "normalize needs as many rows as bags, not ", bags.rows(), " and ",
         bags.size());
}

/// Whether each member is a self-loop.
XTensor AreLoops(const Graph& graph) {
  const Segments members = graph.bags->OfMembers(graph.device);
  return Equal(graph.bags->MembersOn(graph.device), BagOfRows(members, graph.device));
}

/// Each node's last self-loop as the number of its edge, or else the number of edges.
XTensor LastLoops(const Graph& graph) {
  const Bags& bags = *graph.bags;
  return KeptFor(bags, EdgeTable::LastLoops, graph.device, [&] {
    const XTensor edges = bags.EdgesOn(graph.device);
    return ReduceMax(
        edges.defined() ? edges : Counting(bags.edges(), DataType::Int64, graph.device),
        bags.OfMembers(graph.device), {.empty = bags.edges(), .mask = AreLoops(graph)});
  });
}

/// A convolution's weights, in at least 32 bits. Those that are undefined are 1.
struct Weights {
  Weights(const Graph& graph, const PropagateOptions& options, DataType type)
      : dtype(type), loops(options.loops), of_edges(AtLeast32Bits(options.edge_weights)) {
    if (options.loop_weight.defined()) of_loops = Reshape(AtLeast32Bits(options.loop_weight), {1});
    if (loops != Loops::Replace || !(of_edges.defined() || of_loops.defined())) return;
    const auto or_ones = [&](const XTensor& given, int64_t count) {
      return given.defined() ? given : Ones({count}, graph.device, dtype);
    };
    of_loops =
        GatherRows(Concatenate({or_ones(of_edges, graph.bags->edges()), or_ones(of_loops, 1)}),
                   LastLoops(graph));
  }

  DataType dtype;
  Loops loops;
  XTensor of_edges;
  XTensor of_loops;  ///< One for all the nodes, or one for each.
};

/// A walk that is linear in its rows. Of the other tensors, the bias can get a gradient, and so can
/// one weight for all the loops if there are no factors.
XTensor Convolved(const Graph& graph, Loops loops, WalkInputs in) {
  if (loops != Loops::Keep) in.own = in.others;
  const Scoring scoring{.hides_loops = loops == Loops::Replace};
  return Record(
      kPropagate, Walk(WalkPass::Convolution, graph, in, scoring).sums,
      {in.others, in.loop_weights, in.bias},
      {IsTracked(in.loop_weights) ? in.others : Nothing(), in.weights, in.row_factors,
       in.bag_factors, in.loop_weights},
      [graph, loops](const Step& step, Saved x, Saved weights, Saved of_rows, Saved of_bags,
                     Saved of_loops) {
        if (step.input == 1)
          return Reshape(ReduceSum(AtLeast32Bits(step.grad), {.weights = AtLeast32Bits(x)}),
                         step.shape);
        if (step.input == 2) return Reshape(ReduceSum(step.grad, 0), step.shape);
        return Convolved(graph.Reversed(), loops,
                         {.others = step.grad,
                          .weights = weights,
                          .row_factors = of_bags,
                          .bag_factors = of_rows,
                          .loop_weights = of_loops});
      },
      kRecorded);
}

/// The same in steps that give every tensor a gradient. Loops that are replaced must weigh 0.
XTensor InSteps(const Graph& graph, Loops loops, WalkInputs in) {
  const auto times = [](const XTensor& rows, const XTensor& factors) {
    return factors.defined() ? rows * Unsqueeze(Unsqueeze(factors, 1), 1) : rows;
  };
  in.others = times(in.others, in.row_factors);
  XTensor y = WalkSums(kPropagate, graph, in.others,
                       in.weights.defined() ? Unsqueeze(in.weights, 1) : in.weights);
  if (loops != Loops::Keep) y = y + times(in.others, in.loop_weights);
  y = times(y, in.bag_factors);
  return in.bias.defined() ? y + Reshape(in.bias, WithRows(y.shape(), {})) : y;
}

/// Gives the self-loops that were given the weight 0, for which the edges go in the order of the
/// members.
void ZeroLoops(Graph& graph, Weights& weights) {
  XTensor& of_edges = weights.of_edges;
  const XTensor edges = graph.bags->EdgesOn(graph.device);
  if (of_edges.defined() && edges.defined()) of_edges = GatherRows(of_edges, edges);
  of_edges = of_edges.defined() ? Where(AreLoops(graph), 0, of_edges)
                                : Cast(LogicalNot(AreLoops(graph)), weights.dtype);
  graph.order = Graph::Order::OfMembers;
}

/// A NodeFactorsKernel's results, recorded.
XTensor Inverted(const Graph& graph, const XTensor& degrees, DataType dtype, bool takes_root) {
  const XTensor factors = Empty({graph.bags->size()}, dtype, graph.device);
  LaunchLoop(graph.device,
             NodeFactorsKernel{dtype, factors.size(), DataOrNull(degrees),
                               graph.LayoutFor(1).offsets, takes_root, DataOf(factors)});
  return Record(
      kPropagate, factors, {degrees}, {factors},
      [takes_root](const Step& step, Saved y) {
        const XTensor slope = takes_root ? y * y * y * -0.5 : -(y * y);
        return Reshape(step.grad * slope, step.shape);
      },
      kRecorded);
}

/// Each node's factor for `normalize`, or if it does not `take_root` for `average`.
XTensor FactorsOf(const Graph& graph, const Weights& weights, bool takes_root,
                  decltype(Convolved)& convolve) {
  const bool is_unweighted = !weights.of_edges.defined() && !weights.of_loops.defined();
  const auto make = [&] {
    const XTensor degrees =
        is_unweighted && weights.loops == Loops::Keep
            ? XTensor()
            : convolve(graph, weights.loops,
                       {.others = Ones({graph.bags->rows(), 1, 1}, graph.device, weights.dtype),
                        .weights = weights.of_edges,
                        .loop_weights = weights.of_loops});
    return Inverted(graph, degrees, weights.dtype, takes_root);
  };
  return is_unweighted ? KeptFor(*graph.bags, EdgeTable::Factors, graph.device, make, weights.dtype,
                                 2 * static_cast<int>(weights.loops) + static_cast<int>(takes_root))
                       : make();
}

}  // namespace

XTensor Propagate(const XTensor& x, const Segments& edges, const PropagateOptions& options) {
  Graph graph{EdgesOf(kPropagate, edges, x), x.device(), Graph::Order::AsGiven};
  CheckOptions(x, *graph.bags, options);
  const Shape shape = WithLength(x.shape(), 0, edges.size());
  const bool divides = options.normalize || options.average;
  // A compiled gradient reads what leads up to the last walk, so it makes that again.
  std::optional<Stash::Pause> pause(std::in_place);
  Weights weights(graph, options, IsHalf(x.dtype()) ? DataType::Float32 : x.dtype());
  const bool is_replaced = options.loops == Loops::Replace;
  const bool takes_steps =
      IsTracked(weights.of_edges) || (IsTracked(weights.of_loops) && (divides || is_replaced));
  if (takes_steps && is_replaced) ZeroLoops(graph, weights);
  auto& convolve = takes_steps ? InSteps : Convolved;
  WalkInputs in{.others = InHeads(takes_steps ? AtLeast32Bits(x) : x, 1),
                .weights = weights.of_edges,
                .loop_weights = weights.of_loops};
  if (divides) in.bag_factors = FactorsOf(graph, weights, options.normalize, convolve);
  if (options.normalize) in.row_factors = in.bag_factors;
  if (options.bias.defined()) in.bias = Cast(options.bias, in.others.dtype());
  if (!takes_steps) pause.reset();
  return Cast(Reshape(convolve(graph, options.loops, std::move(in)), shape), x.dtype());
}

}  // namespace sheaf

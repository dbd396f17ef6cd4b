// The sum of a graph convolution, and the weights that its options amount to.
#include "sheaf/core/copy/copy.h"
#include "sheaf/core/copy/stash.h"
#include "sheaf/core/edges/loops.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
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
  if (options.loop_weight.defined() && options.loops == Loops::Keep)
    Fail(kPropagate, "loop_weight is for loops that are added or replaced");
  if (options.normalize && bags.rows() != bags.size())
    Fail(kPropagate, "normalize needs as many rows as bags, not ", bags.rows(), " and ",
         bags.size());
}

/// Like the origins, but a loop that replaces others has the edge of the last of them.
XTensor PicksOf(const Bags& given, const Graph& looped, Loops loops) {
  const XTensor origins = OriginsWithLoops(given, looped.device);
  if (loops == Loops::Add) return origins;
  return KeptFor(given, EdgeTable::Picks, looped.device, [&] {
    const Segments groups = looped.Groups();
    const XTensor replaced = Where(ShownWithLoops(given, looped.device), -1, origins);
    const XTensor lasts = Expand(ReduceMax(replaced, groups), groups);
    return Where(LogicalOr(Less(origins, given.edges()), Less(lasts, 0)), origins, lasts);
  });
}

/// A weight for each member of the bags with loops; undefined if all are 1.
XTensor WeightsWithLoops(const Bags& given, const Graph& looped, const PropagateOptions& options,
                         DataType dtype) {
  const Device device = looped.device;
  const bool replaces = options.loops == Loops::Replace;
  if (!options.edge_weights.defined() && !options.loop_weight.defined())
    return replaces ? Converted(ShownWithLoops(given, device), dtype) : XTensor();
  const XTensor picks = PicksOf(given, looped, options.loops);
  const XTensor loop = options.loop_weight.defined()
                           ? Reshape(AtLeast32Bits(options.loop_weight), {1})
                           : Filled({1}, dtype, device, Number("", 1, dtype));
  XTensor weights;
  if (options.edge_weights.defined()) {
    weights = GatherRows(
        Concatenate({AtLeast32Bits(options.edge_weights), BroadcastTo(loop, {given.size()})}),
        picks);
  } else {
    const XTensor is_new = KeptFor(given, replaces ? EdgeTable::NewLoops : EdgeTable::AddedLoops,
                                   device, [&] { return GreaterOrEqual(picks, given.edges()); });
    weights = Where(is_new, loop, 1);
  }
  return replaces ? Where(ShownWithLoops(given, device), weights, 0) : weights;
}

/// `weights`, or ones, over the square roots of the degrees at both ends.
XTensor OverDegrees(const Graph& graph, const XTensor& weights, DataType dtype) {
  const XTensor degrees = weights.defined() ? ReduceSum(weights, graph.Groups())
                                            : graph.bags->LengthsOn(graph.device, dtype);
  const XTensor is_alone = Equal(degrees, 0);
  const XTensor roots = InHeads(Where(is_alone, 0, Power(Where(is_alone, 1, degrees), -0.5)), 1);
  const XTensor both = Squeeze(WalkDots(kPropagate, graph, roots, roots), 1);
  return weights.defined() ? weights * both : both;
}

/// A weight for each of the graph's edges, as a column; undefined if all are 1.
XTensor WeightsOf(const Bags& given, const Graph& graph, const PropagateOptions& options,
                  DataType dtype) {
  const Stash::Pause pause;
  const auto make = [&] {
    XTensor weights = options.loops == Loops::Keep ? AtLeast32Bits(options.edge_weights)
                                                   : WeightsWithLoops(given, graph, options, dtype);
    if (options.normalize) weights = OverDegrees(graph, weights, dtype);
    return weights.defined() ? Unsqueeze(weights, 1) : weights;
  };
  if (options.edge_weights.defined() || options.loop_weight.defined()) return make();
  // Then they depend on the graph alone.
  using enum EdgeTable;
  const bool replaces = options.loops == Loops::Replace;
  if (!replaces && !options.normalize) return {};
  const EdgeTable table = !replaces ? Normalized : options.normalize ? ShownNormalized : ShownOnes;
  return KeptFor(*graph.bags, table, graph.device, make, dtype);
}

}  // namespace

XTensor Propagate(const XTensor& x, const Segments& edges, const PropagateOptions& options) {
  const std::shared_ptr<const Bags>& bags = EdgesOf(kPropagate, edges, x);
  CheckOptions(x, *bags, options);
  Graph graph = WithLoops(kPropagate, bags, x.device(), options.loops);
  if (options.loops == Loops::Keep && options.edge_weights.defined())
    graph.order = Graph::Order::AsGiven;
  const XTensor rows = InHeads(x, 1);
  const XTensor weights =
      WeightsOf(*bags, graph, options, IsHalf(x.dtype()) ? DataType::Float32 : x.dtype());
  const XTensor bias =
      options.bias.defined() ? Reshape(Cast(options.bias, rows.dtype()), {rows.dim(2)}) : XTensor();
  const XTensor sums = WalkSums(kPropagate, graph, rows, weights, 1, bias);
  return Cast(Reshape(sums, WithLength(x.shape(), 0, bags->size())), x.dtype());
}

}  // namespace sheaf

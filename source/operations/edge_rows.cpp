#include "sheaf/operations/edge_rows.h"

#include "sheaf/core/edges/edges.h"
#include "sheaf/operations/rows.h"

namespace sheaf::operations {
namespace {

using Outlines = std::vector<Outline>;

EdgeScoreOptions ScoringOf(const Options& options, const XTensor& vector) {
  return {options.kind, vector, options.slope, options.scale.value_or(1)};
}

Tensors RunScores(const Invocation& call, const Tensors& in) {
  return {ScoreEdges(in[0], in[1], BagsOf(call), ScoringOf(call.options, in[2]))};
}

Tensors RunEdgeSoftmax(const Invocation& call, const Tensors& in) {
  return {SoftmaxOverEdges(in[0], BagsOf(call))};
}

Tensors RunEdgeAttention(const Invocation& call, const Tensors& in) {
  return {AttendOverEdges(in[0], in[1], in[2], BagsOf(call),
                          {ScoringOf(call.options, in[3]), call.options.loops, in[4]})};
}

Tensors RunPropagate(const Invocation& call, const Tensors& in) {
  return {Propagate(
      in[0], BagsOf(call),
      {in[1], call.options.loops, in[2], call.options.normalize, call.options.average, in[3]})};
}

/// The number of heads of an input whose rows have `order` dimensions with them.
Length HeadsOf(const Sketch& sketch, size_t order) {
  return sketch.shape().size() == order ? sketch.shape()[1] : 1;
}

void OutlineScores(const Sketch& sketch, Outlines& results) {
  results[0].shape = {sketch.bags[0].edges,
                      HeadsOf(sketch, sketch.options.kind == EdgeScore::Gat ? 2 : 3)};
}

void OutlineSums(const Sketch& sketch, Outlines& results) {
  if (!results[0].shape.empty()) results[0].shape[0] = sketch.bags[0].size;
}

/// There is room for the shares of the edges, or for the means and norms of a walk that does all.
void StashShares(const Sketch& sketch, Stashing& stash) {
  const BagSizes& bags = sketch.bags[0];
  const Length heads = HeadsOf(sketch, 3);
  const Length loops = sketch.options.loops == Loops::Keep ? 0 : bags.size;
  const Length at_once = stash.slices + bags.size * heads * 2 + 1;
  // Lengths cannot be compared, so one is rounded up to a multiple of the other.
  stash.slices = ((bags.edges + loops) * heads / at_once + 1) * at_once;
  stash.reads_values = true;
}

}  // namespace

std::vector<Operation> EdgeRows() {
  using enum Parameter::Role;
  const Parameter sources{"source_rows", Operand, true}, targets{"target_rows", Operand, true};
  // clang-format off
  return {
      {.name = "edge_scores", .function = "ScoreEdges", .arrays = {sources, targets, {"vector"}},
       .options = Takes({"kind", "slope", "scale", "dtype"}), .domain = Domain::Bags,
       .run = RunScores, .outline = OutlineScores},
      {.name = "edge_softmax", .function = "SoftmaxOverEdges",
       .arrays = {{"scores", Operand, true}}, .domain = Domain::Bags,
       .autocast = Autocast::Widens, .keeps_shape = true, .run = RunEdgeSoftmax, .stash = OwnValues},
      {.name = "edge_attention", .function = "AttendOverEdges",
       .arrays = {{"values", Operand, true}, sources, targets, {"vector"}, {"factors"}},
       .options = Takes({"kind", "slope", "scale", "loops", "dtype"}),
       .domain = Domain::Bags, .run = RunEdgeAttention, .outline = OutlineSums, .stash = StashShares},
      {.name = "propagate", .function = "Propagate",
       .arrays = {{"x", Operand, true}, {"edge_weights"}, {"loop_weight"}, {"bias"}},
       .options = Takes({"loops", "normalize", "average", "dtype"}), .domain = Domain::Bags,
       .is_linear = true, .run = RunPropagate, .outline = OutlineSums}};
  // clang-format on
}

}  // namespace sheaf::operations

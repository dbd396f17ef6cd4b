#include "sheaf/operations/convolution_rows.h"

#include <cmath>

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/product.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/operations/rows.h"
#include "sheaf/operations/segmented.h"
#include "sheaf/operations/shifted_statistics.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// A linear layer, whose weight is `[outputs, inputs]` unless it `is_turned`.
struct Map {
  XTensor operator()(const XTensor& x, Activation activation = Activation::None) const {
    return MatrixMul(x, weight, {false, !is_turned, bias, activation});
  }

  XTensor weight;
  XTensor bias = {};
  bool is_turned = false;
};

/// `map(find()) + own(x)`, where `own` may have no weight. Its product is recorded first, so that
/// the gradient comes to it last, and it adds to what `x` has from `find` without another pass.
template <class Finder>
XTensor BothMapped(const Map& map, const Finder& find, Map own, const XTensor& x) {
  if (map.bias.defined()) own.bias = own.bias.defined() ? own.bias + map.bias : map.bias;
  if (!own.weight.defined()) return Map{map.weight, own.bias, map.is_turned}(find());
  XTensor y = own(x);
  return AddProduct(std::move(y), find(), map.weight, !map.is_turned);
}

/// Hands out a row's arrays in their order.
class Arguments {
 public:
  explicit Arguments(const Tensors& tensors) : next_(tensors.begin()) {}
  XTensor Next() { return *next_++; }
  XTensor NextOr(const XTensor& otherwise) {
    const XTensor given = Next();
    return given.defined() ? given : otherwise;
  }
  Map NextMap() { return {Next(), Next()}; }

 private:
  Tensors::const_iterator next_;
};

/// Without a reduction, the rows are propagated.
XTensor Aggregated(const XTensor& x, const Segments& edges, const Options& options,
                   const XTensor& edge_weights = {}, const XTensor& loop_weight = {}) {
  return options.reductions.empty()
             ? Propagate(
                   x, edges,
                   {edge_weights, options.loops, loop_weight, options.normalize, options.average})
             : ReduceSegmented(x, edges, options.reductions[0], {.empty = 0});
}

/// GCN, GraphSAGE and GraphConv.
XTensor Convolve(const Options& options, const Segments& edges, Arguments in) {
  const XTensor x = in.Next(), targets = in.NextOr(x);
  const Map map = in.NextMap(), own = in.NextMap();
  const XTensor edge_weights = in.Next(), loop_weight = in.Next();
  const auto find = [&] { return Aggregated(x, edges, options, edge_weights, loop_weight); };
  return BothMapped(map, find, own, targets);
}

/// GIN, whose network is two linear layers with a rectifier between them.
XTensor Isomorphic(const Options& /*options*/, const Segments& edges, Arguments in) {
  const XTensor x = in.Next(), epsilon = in.Next();
  const Map last = in.NextMap(), first = in.NextMap();
  const XTensor sums = Propagate(x, edges, {.loops = Loops::Add, .loop_weight = epsilon + 1});
  return last(first(sums, Activation::Rectify));
}

/// R-GCN. Each target has a bag for each relation, and the matrices are `[relations, inputs,
/// outputs]`.
XTensor Relate(const Options& options, const Segments& edges, Arguments in) {
  const XTensor x = in.Next(), targets = in.NextOr(x), matrices = in.Next();
  const int64_t depth = matrices.dim(0) * matrices.dim(1);
  const Map map{Reshape(matrices, Shape{depth, matrices.dim(2)}), in.Next(), true};
  const auto find = [&] {
    return Reshape(Aggregated(x, edges, options), Shape{targets.dim(0), depth});
  };
  return BothMapped(map, find, {in.Next(), {}, true}, targets);
}

/// GAT's `[nodes, heads]`: the products of `vector` and the heads of `x` mapped by `weight`.
XTensor TermsOf(const XTensor& x, const XTensor& weight, const XTensor& vector, int64_t heads) {
  const int64_t inputs = weight.dim(-1);
  const XTensor folded =
      MatrixMul(Reshape(vector, {heads, 1, -1}), Reshape(weight, {heads, -1, inputs}));
  return Map{Reshape(folded, {heads, inputs})}(x);
}

/// GAT, GATv2 and the graph transformer. `k` is the number of heads.
XTensor Attend(const Options& options, const Segments& edges, Arguments in) {
  const XTensor x = in.Next(), targets = in.NextOr(x);
  const Map of_values = in.NextMap(), own = in.NextMap();
  const Map of_sources = in.NextMap(), of_targets = in.NextMap();
  const XTensor vector = in.Next(), target_vector = in.Next();
  const int64_t heads = options.k.value();
  if (heads < 1) Fail("attend", "there must be at least one head");
  const int64_t width = of_values.weight.dim(0) / heads;
  const auto in_heads = [&](const XTensor& y) { return Reshape(y, Shape{y.dim(0), heads, width}); };

  const XTensor values = in_heads(of_values(x));
  EdgeAttentionOptions how;
  how.score = {options.kind, {}, options.slope, options.scale.value_or(1)};
  how.loops = options.loops;
  how.factors = in.Next();
  XTensor sent = values, received = values;
  if (options.kind == EdgeScore::Gat) {
    sent = TermsOf(x, of_values.weight, vector, heads);
    received = TermsOf(targets, of_targets.weight.defined() ? of_targets.weight : of_values.weight,
                       target_vector, heads);
  } else {
    if (of_sources.weight.defined()) sent = in_heads(of_sources(x));
    if (of_targets.weight.defined()) received = in_heads(of_targets(targets));
    if (vector.defined()) how.score.vector = Reshape(vector, {heads, width});
  }
  const XTensor rest = own.weight.defined() ? own(targets) : own.bias;
  if (rest.defined() && !options.average)
    how.bias = own.weight.defined() ? in_heads(rest) : Reshape(rest, {heads, width});
  const XTensor y = AttendOverEdges(values, sent, received, edges, how);
  if (!options.average) return Reshape(y, Shape{y.dim(0), heads * width});
  return rest.defined() ? ReduceMean(y, 1) + rest : ReduceMean(y, 1);
}

/// PNA with one tower, and one layer before and after. The scales are `[nodes, scalers]`.
XTensor Principal(const Options& options, const Segments& edges, Arguments in) {
  const XTensor x = in.Next(), scales = in.Next();
  const Map last = in.NextMap(), before = in.NextMap(), after = in.NextMap();
  const Tensors halves = Split(before.weight, {x.dim(1), x.dim(1)}, 1);
  const XTensor shift = Map{halves[0]}(x);
  const XTensor found = Reshape(ShiftedStatistics(Map{halves[1], before.bias}(x), shift, edges,
                                                  options.reductions, std::sqrt(options.epsilon)),
                                Shape{x.dim(0), std::ssize(options.reductions) * x.dim(1)});
  const Tensors parts = Split(after.weight, {x.dim(1), scales.dim(1) * found.dim(1)}, 1);
  // Each scaler has a product for each output.
  const int64_t outputs = after.weight.dim(0), scalers = scales.dim(1);
  const XTensor stacked = Transpose(Reshape(parts[1], Shape{outputs, scalers, found.dim(1)}), 0, 1);
  const XTensor products =
      Reshape(Map{Reshape(stacked, Shape{scalers * outputs, found.dim(1)})}(found),
              Shape{x.dim(0), scalers, outputs});
  return last(ReduceSum(products, 1, {.weights = Unsqueeze(scales, 2)}) +
              Map{parts[0], after.bias}(x));
}

/// The rules read the values of most steps, so a gradient without a tape evaluates them all again.
template <auto kLayer>
Tensors Run(const Invocation& call, const Tensors& in) {
  const Stash::Pause pause;
  return {kLayer(call.options, BagsOf(call), Arguments(in))};
}

/// A row for each bag, as wide as the result of the first map.
void OutlineLayer(const Sketch& sketch, std::vector<Outline>& results) {
  const Length width = sketch.arrays.at(2).value().shape.at(0);
  results[0].shape = {sketch.bags[0].size, width};
}

void OutlineRelations(const Sketch& sketch, std::vector<Outline>& results) {
  results[0].shape = {sketch.arrays.at(sketch.Has("targets") ? 1 : 0).value().shape.at(0),
                      sketch.arrays.at(2).value().shape.at(2)};
}

void OutlineAttention(const Sketch& sketch, std::vector<Outline>& results) {
  OutlineLayer(sketch, results);
  if (sketch.options.average) results[0].shape[1] = results[0].shape[1] / sketch.options.k.value();
}

}  // namespace

std::vector<Operation> ConvolutionRows() {
  using enum Parameter::Role;
  const Parameter x{"x", Operand, true}, weight{"weight", Operand, true};
  // clang-format off
  return {
      {.name = "convolve",
       .arrays = {x, {"targets"}, weight, {"bias"}, {"own_weight"}, {"own_bias"}, {"edge_weights"},
                  {"loop_weight"}},
       .options = Takes({"loops", "normalize", "average", "reductions"}), .domain = Domain::Bags,
       .run = Run<Convolve>, .outline = OutlineLayer},
      {.name = "isomorphic",
       .arrays = {x, {"eps", Operand, true}, weight, {"bias"}, {"first_weight", Operand, true},
                  {"first_bias"}},
       .domain = Domain::Bags, .run = Run<Isomorphic>, .outline = OutlineLayer},
      {.name = "relate",
       .arrays = {x, {"targets"}, weight, {"bias"}, {"own_weight"}},
       .options = Takes({"average", "reductions"}), .domain = Domain::Bags, .run = Run<Relate>,
       .outline = OutlineRelations},
      {.name = "attend",
       .arrays = {x, {"targets"}, weight, {"bias"}, {"own_weight"}, {"own_bias"}, {"source_weight"},
                  {"source_bias"}, {"target_weight"}, {"target_bias"}, {"vector"},
                  {"target_vector"}, {"factors"}},
       .options = Takes({"k", "kind", "slope", "scale", "loops", "average"}),
       .domain = Domain::Bags, .run = Run<Attend>, .outline = OutlineAttention},
      {.name = "principal",
       .arrays = {x, {"scales", Operand, true}, weight, {"bias"}, {"pre_weight", Operand, true},
                  {"pre_bias"}, {"post_weight", Operand, true}, {"post_bias"}},
       .options = Takes({"reductions", "epsilon"}), .domain = Domain::Bags, .run = Run<Principal>,
       .outline = OutlineLayer}};
  // clang-format on
}

}  // namespace sheaf::operations

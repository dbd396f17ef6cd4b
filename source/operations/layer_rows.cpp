#include "sheaf/operations/layer_rows.h"

#include "sheaf/core/attention/softmax_sum.h"
#include "sheaf/core/fused/team_kernels.h"
#include "sheaf/core/matrix/by_bags.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/reduce/standardize.h"
#include "sheaf/operations/rows.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// The outline of a sum of an array of `shape`, over what `sketch` works over.
Outline SumOutline(const Sketch& sketch, const std::vector<Length>& shape) {
  return ResultsOf(
      {&OperationNamed("sum"), {}, sketch.axes, sketch.bags, {Outline{shape, Type::Float32}}})[0];
}

/// The scores can only lengthen those axes of the input that are known to have length 1.
void OutlineSoftmaxSum(const Sketch& sketch, std::vector<Outline>& results) {
  std::vector<Length> shape = sketch.shape();
  const std::vector<Length>& scores = sketch.arrays.at(1).value().shape;
  for (size_t i = 0; scores.size() > 1 && i < std::min(scores.size(), shape.size()); ++i) {
    if (shape[i].symbol() == nullptr && shape[i].value() == 1) shape[i] = scores[i];
  }
  results[0].shape = SumOutline(sketch, shape).shape;
}

/// The results before rounding, and two numbers for each head, which has at least two columns.
void StashSoftmaxSum(const Sketch& /*sketch*/, Stashing& stash) {
  stash.Add(stash.slices * stash.width);
  if (stash.wanted > 1) stash.Add(stash.slices * stash.width);
}

void StashMoments(const Sketch& sketch, Stashing& stash) {
  stash.Add(SumOutline(sketch, sketch.shape()).size() * (StandardizeKernel::kFields * stash.width));
}

Tensors RunLinear(const Invocation& /*call*/, const Tensors& in) {
  if (in[1].order() != 2) Fail("linear", "a weight of shape ", in[1].shape(), " is not a matrix");
  return {MatrixMul(in[0], in[1], {.transpose_b = true, .bias = in[2]})};
}

}  // namespace

std::vector<Operation> LayerRows() {
  using enum Parameter::Role;
  const Parameter x{"x", Operand, true};
  // clang-format off
  return {
      {.name = "softmax_sum", .function = "SoftmaxSum", .arrays = {x, {"scores", Operand, true}},
       .options = Takes({"dtype"}),
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{SoftmaxSum(in[0], in[1], call.over)};
       },
       .outline = OutlineSoftmaxSum, .stash = StashSoftmaxSum},
      {.name = "standardize", .function = "Standardize",
       .arrays = {x, {"weight"}, {"bias"}, {"mean_scale"}},
       .options = Takes({"epsilon", "dtype"}), .digits = Digits::Differences,
       .autocast = Autocast::Widens,
       .keeps_shape = true,
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{Standardize(in[0], call.over, {call.options.epsilon, in[1], in[2], in[3]})};
       },
       .stash = StashMoments},
      {.name = "matmul", .function = "MatrixMul", .arrays = {x, {"matrices", Operand, true}},
       .options = Takes({"dtype"}), .domain = Domain::Bags, .autocast = Autocast::Follows,
       .run = [](const Invocation& call, const Tensors& in) {
         return Tensors{MatrixMul(in[0], in[1], BagsOf(call))};
       },
       .outline = [](const Sketch& sketch, std::vector<Outline>& y) {
         const std::vector<Length>& matrices = sketch.arrays.at(1).value().shape;
         if (!y[0].shape.empty() && !matrices.empty()) y[0].shape.back() = matrices.back();
       }},
      {.name = "linear", .function = "MatrixMul",
       .arrays = {x, {"weight", Operand, true}, {"bias"}}, .options = Takes({"dtype"}),
       .domain = Domain::Nothing, .autocast = Autocast::Follows, .run = RunLinear,
       .outline = [](const Sketch& sketch, std::vector<Outline>& y) {
         const std::vector<Length>& weight = sketch.arrays.at(1).value().shape;
         if (!y[0].shape.empty() && !weight.empty()) y[0].shape.back() = weight.front();
       }}};
  // clang-format on
}

}  // namespace sheaf::operations

#include "sheaf/nn/gated.h"

#include "sheaf/core/fused/columns.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

constexpr const char* kPooling = "AttentionPooling";

}  // namespace

// One product gives the content and the gate, and one kernel each way does the rest.
XTensor GatedScores(const XTensor& x, const nn::Linear& content, const nn::Linear& gate,
                    const nn::Linear& score) {
  CheckInput("Linear", x, content.weight());
  const XTensor& weights = score.weight();
  if (x.dtype() != DataType::Float32 || x.order() != 2 || x.size() == 0 ||
      weights.dim(0) > Gating::kMostHeads)
    return score(content(x) * gate(x));
  const XTensor both =
      MatrixMul(x, Concatenate({content.weight(), gate.weight()}), {.transpose_b = true});
  const TensorList::Held inputs = {both, content.bias(), gate.bias(), weights};
  const auto rule = [](const Step& step, Saved sums, Saved content_bias, Saved gate_bias,
                       Saved factors) {
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) {
      auto [of_both, of_parameters] =
          Gates{sums, content_bias, gate_bias, factors}.Gradients(step.grad);
      made = {std::move(of_both), std::move(of_parameters)};
    }
    return step.input == 0 ? std::move(made[0])
                           : View(made[1], step.shape, (step.input - 1) * factors.dim(1));
  };
  const auto plain = [](Saved sums, Saved content_bias, Saved gate_bias, Saved factors) {
    const std::vector<XTensor> halves = Split(sums, {factors.dim(1), factors.dim(1)}, 1);
    return MatrixMul(Tanh(halves[0] + content_bias) * Sigmoid(halves[1] + gate_bias), factors,
                     {.transpose_b = true});
  };
  return Record(kPooling, Gates{both, content.bias(), gate.bias(), weights}.Scores(),
                TensorList(inputs), TensorList(inputs), rule,
                Decomposition(TensorList(inputs), plain));
}

}  // namespace sheaf::detail

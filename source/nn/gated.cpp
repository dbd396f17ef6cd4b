#include "sheaf/nn/gated.h"

#include "sheaf/core/fold/route.h"
#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/fused/columns.h"
#include "sheaf/core/fused/soft_pool.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/matrix/matrix.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/reduce/weighted.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {
namespace {

constexpr const char* kPooling = "AttentionPooling";

/// Runs a kernel whose other fields are set, on a GPU.
void RunSoftPool(SoftPoolKernel kernel, const Bags& bags, const XTensor& x,
                 const XTensor& weights) {
  kernel.layout = bags.LayoutOn(x.device(), x.dim(1));
  kernel.heads = static_cast<int>(weights.dim(1));
  kernel.x = static_cast<const float*>(DataOf(x));
  kernel.weights = weights.data<float>();
  if constexpr (kCudaBuilt) RunOnCuda(x.device(), kernel);
}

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
                TensorList(inputs), TensorList(inputs), rule, PlainForm(TensorList(inputs), plain));
}

XTensor PoolBySoftmax(const XTensor& x, const XTensor& scores, const Segments& bags) {
  const auto plain = [bags](Saved rows, Saved logits) {
    return PoolHeads(rows, Softmax(logits, bags), bags);
  };
  const int64_t heads = scores.dim(1);
  const Slicing slicing = InBags(x.shape(), Bags::Of(bags), x.device());
  if (ChooseRoute({Sought::AttentionPooling, slicing, x.dtype(), x.device(), heads}) !=
      Route::Pooled)
    return plain(x, scores);
  const XTensor weights = EmptyLike(scores);
  const XTensor y = Empty({bags.size(), heads * x.dim(1)}, x.dtype(), x.device());
  RunSoftPool({.scores = static_cast<const float*>(DataOf(scores)), .out = y.data<float>()},
              *slicing.bags, x, weights);
  const auto rule = [bags](const Step& step, Saved rows, Saved shares) {
    std::vector<XTensor>& made = step.handed_on;
    if (made.empty()) {
      made = {step.input == 0 ? EmptyLike(rows) : XTensor(), EmptyLike(shares)};
      RunSoftPool({.grad = step.grad.data<float>(),
                   .x_grad = static_cast<float*>(DataOrNull(made[0])),
                   .score_grad = made[1].data<float>()},
                  *Bags::Of(bags), rows, shares);
    }
    return std::move(made[step.input]);
  };
  return Record(kPooling, y, {x, scores}, {x, weights}, rule, PlainForm({x, scores}, plain));
}

}  // namespace sheaf::detail

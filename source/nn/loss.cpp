#include "sheaf/nn/loss.h"

#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/map.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::nn {

using namespace detail;

XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets) {
  constexpr const char* kName = "BinaryCrossEntropyWithLogits";
  CheckFloat(kName, logits);
  CheckAlike(kName, logits, targets);
  if (logits.shape() != targets.shape()) {
    Fail(kName, "the logits have shape ", logits.shape(), ", but the targets ", targets.shape());
  }
  const XTensor losses = Map(kName, Formula::LogisticLoss, {logits, targets});
  return ReduceMean(
      Record(kName, losses, {logits, targets}, {logits, targets}, [](const Step& step) {
        if (step.input == 1) return -(step.grad * step.saved(0));
        return Map(kName, Formula::LogisticLossGradient, {step.grad, step.saved(0), step.saved(1)});
      }));
}

}  // namespace sheaf::nn

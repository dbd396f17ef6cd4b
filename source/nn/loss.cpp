#include "sheaf/nn/loss.h"

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/record.h"

namespace sheaf::nn {

using namespace detail;

namespace {

void CheckPair(const char* name, const char* role, const XTensor& x, const char* other_role,
               const XTensor& other) {
  CheckFloat(name, x);
  CheckAlike(name, x, other);
  if (x.shape() != other.shape()) {
    Fail(name, "the ", role, " have shape ", x.shape(), ", but the ", other_role, " ",
         other.shape());
  }
}

/// `factor` times the mean of Huber's loss. It works on half of each difference, which cannot
/// overflow, and multiplies only as it adds up.
XTensor MeanHuber(const char* name, const XTensor& predictions, const XTensor& targets,
                  double delta, double factor) {
  CheckPair(name, "predictions", predictions, "targets", targets);
  const XTensor x = AtLeast32Bits(predictions);
  const XTensor y = AtLeast32Bits(targets);
  const XTensor half = Map(name, Formula::HalfDifference, {x, y});
  const double divisor = static_cast<double>(x.size()) / factor / 2;
  const Slicing all = OneSlice(half.shape());
  const bool is_square = std::isinf(delta);
  const XTensor slope = is_square ? half : Map(name, Formula::Clip, {half, -delta / 2, delta / 2});
  const XTensor mean = is_square ? DivideDot(half, half, all, divisor)
                                 : DivideDot(Map(name, Formula::ScaleAndShift, {slope, -0.5, half}),
                                             slope, all, divisor / 2);
  Record(name, mean, {x, y}, {slope}, [divisor](const Step& step, Saved half_slope) {
    return half_slope * (step.grad / (step.input == 0 ? divisor : -divisor));
  });
  return Cast(mean, predictions.dtype());
}

}  // namespace

XTensor CrossEntropyWithLogits(const XTensor& logits, const XTensor& labels,
                               const CrossEntropyOptions& options) {
  constexpr const char* kName = "CrossEntropyWithLogits";
  CheckFloat(kName, logits);
  CheckSameDevice(kName, logits, labels);
  CheckInteger(kName, "labels", labels);
  if (logits.order() != labels.order() + 1 ||
      !std::equal(labels.shape().begin(), labels.shape().end(), logits.shape().begin())) {
    Fail(kName, "logits of shape ", logits.shape(), " do not have a vector for each label in ",
         labels.shape());
  }
  const int64_t classes = logits.dim(-1);
  const XTensor checked = CheckedIndices(kName, "label", labels, classes);
  XTensor weights = options.class_weights;
  if (weights.defined()) {
    CheckAlike(kName, logits, weights);
    if (weights.shape() != Shape{classes}) {
      Fail(kName, "the class weights have shape ", weights.shape(), ", not [", classes, "]");
    }
    weights = GatherRows(AtLeast32Bits(weights), checked);
  }
  const XTensor halves = HalfCrossEntropy(kName, AtLeast32Bits(logits), checked);
  return Cast(ReduceMean(halves, {.weights = weights}) * 2, logits.dtype());
}

XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets,
                                     const BinaryCrossEntropyOptions& options) {
  constexpr const char* kName = "BinaryCrossEntropyWithLogits";
  CheckPair(kName, "logits", logits, "targets", targets);
  if (options.weights.defined()) CheckPair(kName, "logits", logits, "weights", options.weights);
  const XTensor x = AtLeast32Bits(logits);
  const XTensor y = AtLeast32Bits(targets);
  const XTensor losses =
      Record(kName, Map(kName, Formula::LogisticLoss, {x, y}), {x, y}, {x, y},
             [](const Step& step, Saved logit, Saved target) {
               if (step.input == 1) return -(step.grad * logit);
               return Map(kName, Formula::LogisticLossGradient, {step.grad, logit, target});
             });
  return Cast(ReduceMean(losses, {.weights = AtLeast32Bits(options.weights)}), logits.dtype());
}

XTensor MeanSquaredError(const XTensor& predictions, const XTensor& targets) {
  return MeanHuber("MeanSquaredError", predictions, targets, HUGE_VAL, 2);
}

XTensor HuberLoss(const XTensor& predictions, const XTensor& targets, double delta) {
  return MeanHuber("HuberLoss", predictions, targets, Positive("HuberLoss", "delta", delta), 1);
}

}  // namespace sheaf::nn

// The losses of single elements.
#include "sheaf/nn/loss.h"

#include "sheaf/core/fold/fold.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/math/activation.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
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

/// Whether one kernel is to find a mean loss and its gradient.
bool AreFew(const XTensor& x, const XTensor& targets) {
  return x.size() > 0 && x.size() <= RowPolicy::kFewLosses && !IsTracked(targets);
}

/// `each(x, targets)` gives the terms in recorded operations.
XTensor MeanOfFew(const char* name, const RowKernel& kernel, const XTensor& x,
                  const XTensor& targets, auto each) {
  const auto [mean, gradient] = MeanLossAndGradient(kernel, x, targets);
  return Record(
      name, mean, {x, targets}, {gradient},
      [](const Step& step, Saved found) {
        return TensorState::Of(step.grad).is_one ? found : found * step.grad;
      },
      Decomposition({x, targets}, [each](Saved values, Saved wanted) {
        return ReduceMean(each(values, wanted));
      }));
}

/// Huber's losses, or for an infinite delta the squares. Half of a difference cannot overflow.
XTensor EachHuber(const XTensor& x, const XTensor& y, double delta) {
  if (std::isinf(delta)) return Power(x - y, 2);
  const XTensor half = x * 0.5 - y * 0.5;
  const XTensor slope = Clip(half, -delta / 2, delta / 2);
  return slope * (half - slope * 0.5) * 4;
}

/// Their mean, which multiplies only as it adds up.
XTensor MeanHuber(const char* name, const XTensor& x, const XTensor& y, double delta) {
  const auto each = [delta](Saved a, Saved b) { return EachHuber(a, b, delta); };
  if (AreFew(x, y))
    return MeanOfFew(name, {.operation = RowOperation::MeanHuberLoss, .floor = delta / 2}, x, y,
                     each);
  const bool is_square = std::isinf(delta);
  const XTensor half = Map(name, Formula::HalfDifference, {x, y});
  const double divisor = static_cast<double>(x.size()) / (is_square ? 4 : 2);
  const Slicing all = OneSlice(half.shape());
  const XTensor slope = is_square ? half : Map(name, Formula::Clip, {half, -delta / 2, delta / 2});
  const XTensor mean = is_square ? DivideDot(half, half, all, divisor)
                                 : DivideDot(Map(name, Formula::ScaleAndShift, {slope, -0.5, half}),
                                             slope, all, divisor / 2);
  return Record(
      name, mean, {x, y}, {slope},
      [divisor](const Step& step, Saved half_slope) {
        return half_slope * (step.grad / (step.input == 0 ? divisor : -divisor));
      },
      Decomposition({x, y}, [each](Saved a, Saved b) { return ReduceMean(each(a, b)); }));
}

XTensor Regress(const char* name, const XTensor& predictions, const XTensor& targets, double delta,
                bool takes_mean) {
  CheckPair(name, "predictions", predictions, "targets", targets);
  const XTensor x = AtLeast32Bits(predictions);
  const XTensor y = AtLeast32Bits(targets);
  return Cast(takes_mean ? MeanHuber(name, x, y, delta) : EachHuber(x, y, delta),
              predictions.dtype());
}

XTensor EachLogistic(const char* name, const XTensor& x, const XTensor& y) {
  return Record(
      name, Map(name, Formula::LogisticLoss, {x, y}), {x, y}, {x, y},
      [name](const Step& step, Saved logit, Saved target) {
        if (step.input == 1) return -(step.grad * logit);
        return Map(name, Formula::LogisticLossGradient, {step.grad, logit, target});
      },
      ComposedGradient([](const Step& step, Saved logit, Saved target) {
        return step.grad * (step.input == 1 ? -logit : Sigmoid(logit) - target);
      }));
}

XTensor Logistic(const char* name, const XTensor& logits, const XTensor& targets,
                 const XTensor& given_weights, bool takes_mean) {
  CheckPair(name, "logits", logits, "targets", targets);
  if (given_weights.defined()) CheckPair(name, "logits", logits, "weights", given_weights);
  const XTensor x = AtLeast32Bits(logits);
  const XTensor y = AtLeast32Bits(targets);
  const XTensor weights = AtLeast32Bits(given_weights);
  CheckWeights(name, weights);
  // What has no weight needs no label.
  CheckProbabilities(name, weights.defined() ? Where(Equal(weights, 0), 0, Detach(y)) : y,
                     targets.dtype());
  const auto each = [name](Saved a, Saved b) { return EachLogistic(name, a, b); };
  if (!takes_mean)
    return Cast(weights.defined() ? each(x, y) * weights : each(x, y), logits.dtype());
  const XTensor mean = !weights.defined() && AreFew(x, y)
                           ? MeanOfFew(name, {RowOperation::MeanLogisticLoss}, x, y, each)
                           : ReduceMean(each(x, y), {.weights = weights});
  return Cast(mean, logits.dtype());
}

}  // namespace

XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets,
                                     const BinaryCrossEntropyOptions& options) {
  return Logistic("BinaryCrossEntropyWithLogits", logits, targets, options.weights, true);
}

XTensor BinaryCrossEntropiesWithLogits(const XTensor& logits, const XTensor& targets,
                                       const BinaryCrossEntropyOptions& options) {
  return Logistic("BinaryCrossEntropiesWithLogits", logits, targets, options.weights, false);
}

XTensor MeanSquaredError(const XTensor& predictions, const XTensor& targets) {
  return Regress("MeanSquaredError", predictions, targets, HUGE_VAL, true);
}

XTensor SquaredErrors(const XTensor& predictions, const XTensor& targets) {
  return Regress("SquaredErrors", predictions, targets, HUGE_VAL, false);
}

XTensor HuberLoss(const XTensor& predictions, const XTensor& targets, double delta) {
  return Regress("HuberLoss", predictions, targets, Positive("HuberLoss", "delta", delta), true);
}

XTensor HuberLosses(const XTensor& predictions, const XTensor& targets, double delta) {
  return Regress("HuberLosses", predictions, targets, Positive("HuberLosses", "delta", delta),
                 false);
}

}  // namespace sheaf::nn

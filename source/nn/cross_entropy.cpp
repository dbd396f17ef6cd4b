#include <cmath>

#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/reduce/normalize.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/nn/checks.h"
#include "sheaf/nn/loss.h"

namespace sheaf::nn {

using namespace detail;

namespace {

/// How far from 1 the total of probabilities may be that were rounded to two places, or to 16 bits.
constexpr double kRounding = 0.03;

/// A call's checked arguments, in at least 32 bits.
class Classification {
 public:
  Classification(const char* name, const XTensor& logits, const XTensor& labels,
                 const CrossEntropyOptions& options)
      : name_(name), smoothing_(Share(name, "label_smoothing", options.label_smoothing)) {
    CheckFloat(name, logits);
    CheckSameDevice(name, logits, labels);
    if (logits.order() > 0 && logits.dim(-1) == 1) {
      Fail(name, "logits of shape ", logits.shape(), " are for one class, whose loss is always 0; ",
           "for a yes or a no, use BinaryCrossEntropyWithLogits");
    }
    const bool is_soft = IsFloat(labels.dtype()) && labels.order() == logits.order();
    if (is_soft) {
      CheckAlike(name, logits, labels);
      if (logits.order() == 0 || labels.shape() != logits.shape())
        Fail(name, "logits of shape ", logits.shape(), " do not match probabilities of shape ",
             labels.shape());
      if (options.ignored_label)
        Fail(name, "ignored_label needs integer labels, not probabilities");
      targets_ = AtLeast32Bits(labels);
      CheckProbabilities(name, targets_, labels.dtype());
      CheckWithin(name, "each row's probabilities must add up to 1, or all be 0",
                  NonzeroOr1(ReduceSum(Detach(targets_), -1)), 1 - kRounding, 1 + kRounding);
    } else {
      CheckInteger(name, "labels", labels);
      if (logits.order() != labels.order() + 1 ||
          !std::equal(labels.shape().begin(), labels.shape().end(), logits.shape().begin()))
        Fail(name, "logits of shape ", logits.shape(), " do not have a vector for each label in ",
             labels.shape());
      if (options.ignored_label)
        counted_ = NotEqual(Cast(labels, DataType::Int64), *options.ignored_label);
      labels_ = CheckedIndices(
          name, "label", counted_.defined() ? Where(counted_, labels, 0) : labels, logits.dim(-1));
    }
    logits_ = AtLeast32Bits(logits);
    if (!options.class_weights.defined()) return;
    CheckAlike(name, logits, options.class_weights);
    if (options.class_weights.shape() != Shape{logits.dim(-1)})
      Fail(name, "the class weights have shape ", options.class_weights.shape(), ", not [",
           logits.dim(-1), "]");
    class_weights_ = AtLeast32Bits(options.class_weights);
    CheckWeights(name, class_weights_);
    if (!is_soft) weights_ = GatherRows(class_weights_, labels_);
  }

  XTensor Each() const {
    if (targets_.defined()) return Against(targets_ * (1 - smoothing_) + Evenly());
    XTensor each = Halves() * (2 * (1 - smoothing_));
    if (weights_.defined()) each = each * weights_;
    if (smoothing_ > 0) each = each + Against(Full({}, Evenly(), each.device(), each.dtype()));
    return counted_.defined() ? Where(counted_, each, 0) : each;
  }

  XTensor Mean() const {
    if (targets_.defined() || (smoothing_ > 0 && !weights_.defined()))
      return ReduceMean(Each(), {.mask = counted_});
    if (smoothing_ > 0) {
      const XTensor total = ReduceSum(weights_, {.mask = counted_});
      return Where(Equal(total, 0), std::nan(""), ReduceSum(Each()) / NonzeroOr1(total));
    }
    if (!weights_.defined() && !counted_.defined() && labels_.size() > 0)
      return CrossEntropyOfRows(name_, logits_, labels_, true);
    return ReduceMean(Halves(), {.weights = weights_, .mask = counted_}) * 2;
  }

 private:
  XTensor Halves() const { return CrossEntropyOfRows(name_, logits_, labels_, false, counted_); }
  double Evenly() const {
    return smoothing_ / static_cast<double>(std::max<int64_t>(logits_.dim(-1), 1));
  }

  /// A class that is ruled out costs nothing if it has no probability.
  XTensor Against(const XTensor& probabilities) const {
    const XTensor shares =
        class_weights_.defined() ? probabilities * class_weights_ : probabilities;
    const XTensor logarithms =
        LogSoftmax(counted_.defined() ? Where(Unsqueeze(counted_, -1), logits_, 0) : logits_, -1);
    return -ReduceSum(
        Where(LogicalAnd(Equal(logarithms, -HUGE_VAL), Equal(shares, 0)), 0, logarithms) * shares,
        -1);
  }

  const char* name_;
  double smoothing_;
  XTensor logits_, class_weights_;
  XTensor targets_;                     ///< Probabilities, or else
  XTensor labels_, weights_, counted_;  ///< these, of which the last two may be undefined.
};

}  // namespace

XTensor CrossEntropyWithLogits(const XTensor& logits, const XTensor& labels,
                               const CrossEntropyOptions& options) {
  const Classification call("CrossEntropyWithLogits", logits, labels, options);
  return Cast(call.Mean(), logits.dtype());
}

XTensor CrossEntropiesWithLogits(const XTensor& logits, const XTensor& labels,
                                 const CrossEntropyOptions& options) {
  const Classification call("CrossEntropiesWithLogits", logits, labels, options);
  return Cast(call.Each(), logits.dtype());
}

}  // namespace sheaf::nn

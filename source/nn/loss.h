// Losses. Each is a mean, and under its name in the plural gives the terms of that mean instead.
// The tensors' shapes must agree: losses do not broadcast. The cross-entropies check their labels
// and weights, for which a GPU waits unless checks are deferred.
#pragma once

#include <cstdint>
#include <optional>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// The options of CrossEntropyWithLogits, given by name.
struct CrossEntropyOptions {
  /// A vector with a weight for each class; the mean then divides by integer labels' total weight.
  XTensor class_weights = {};
  /// The fraction of each target that is spread evenly over the classes.
  double label_smoothing = 0;
  /// An integer label whose rows have no loss, and do not count in the mean.
  std::optional<int64_t> ignored_label = {};
};

/// The cross-entropy between the softmax of `[..., classes]` and the integer `labels`, `[...]`, or
/// floating-point ones of the logits' shape, which are each class's probability and add up to 1; a
/// row of zeros has no loss. It needs two classes or more.
XTensor CrossEntropyWithLogits(const XTensor& logits, const XTensor& labels,
                               const CrossEntropyOptions& options = {});

/// The same for each row, `[...]`, times its weight.
XTensor CrossEntropiesWithLogits(const XTensor& logits, const XTensor& labels,
                                 const CrossEntropyOptions& options = {});

/// The options of BinaryCrossEntropyWithLogits, given by name.
struct BinaryCrossEntropyOptions {
  /// A weight for each element; the mean then divides by their total.
  XTensor weights = {};
};

/// The cross-entropy between Sigmoid(logits) and `targets` in [0, 1], accurate for any logit.
XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets,
                                     const BinaryCrossEntropyOptions& options = {});

/// The same for each element, times its weight.
XTensor BinaryCrossEntropiesWithLogits(const XTensor& logits, const XTensor& targets,
                                       const BinaryCrossEntropyOptions& options = {});

/// The square of each difference.
XTensor MeanSquaredError(const XTensor& predictions, const XTensor& targets);

/// The same for each element.
XTensor SquaredErrors(const XTensor& predictions, const XTensor& targets);

/// Half the square of a difference up to `delta`, and from there on a straight line.
XTensor HuberLoss(const XTensor& predictions, const XTensor& targets, double delta = 1);

/// The same for each element.
XTensor HuberLosses(const XTensor& predictions, const XTensor& targets, double delta = 1);

/// How events at one time share those who are at risk then.
enum class CoxTies { Efron, Breslow };

/// The options of CoxLoss, given by name.
struct CoxOptions {
  CoxTies ties = CoxTies::Efron;  ///< Efron's is the closer approximation.
};

/// Minus the logarithm of Cox's partial likelihood, over the number of events; 0 if there is none.
/// It takes vectors of the logarithms of the hazards, of times of any type, and of Bool `events`,
/// which are false where a time is censored. A time that is NaN makes the loss NaN.
XTensor CoxLoss(const XTensor& log_hazards, const XTensor& times, const XTensor& events,
                const CoxOptions& options = {});

/// The same for each subject, and 0 for a censored one. Tied events share their terms evenly.
XTensor CoxLosses(const XTensor& log_hazards, const XTensor& times, const XTensor& events,
                  const CoxOptions& options = {});

}  // namespace sheaf::nn

// Losses. Each is a mean, and its tensors' shapes must agree: losses do not broadcast.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// The options of CrossEntropyWithLogits, given by name.
struct CrossEntropyOptions {
  /// A vector with a weight for each class; the mean then divides by the labels' total weight.
  XTensor class_weights = {};
};

/// The cross-entropy between the softmax of `[..., classes]` and the integer `labels`, `[...]`. On
/// a GPU it waits to check the labels, unless checks are deferred.
XTensor CrossEntropyWithLogits(const XTensor& logits, const XTensor& labels,
                               const CrossEntropyOptions& options = {});

/// The options of BinaryCrossEntropyWithLogits, given by name.
struct BinaryCrossEntropyOptions {
  /// A weight for each element; the mean then divides by their total.
  XTensor weights = {};
};

/// The cross-entropy between Sigmoid(logits) and `targets` in [0, 1], accurate for any logit.
XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets,
                                     const BinaryCrossEntropyOptions& options = {});

/// The square of each difference.
XTensor MeanSquaredError(const XTensor& predictions, const XTensor& targets);

/// Half the square of a difference up to `delta`, and from there on a straight line.
XTensor HuberLoss(const XTensor& predictions, const XTensor& targets, double delta = 1);

}  // namespace sheaf::nn

// Losses. Each is a mean, and its tensors must have the same shape: losses do not broadcast.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// The cross-entropy between Sigmoid(logits) and `targets` in [0, 1], accurate for any logit.
XTensor BinaryCrossEntropyWithLogits(const XTensor& logits, const XTensor& targets);

}  // namespace sheaf::nn

// What layers and losses do to each row of a tensor's last dimension, in Float32 or Float64.
// Results overflow only if they do not fit.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Half of each row's cross-entropy, for Int64 labels that are known to be good.
XTensor HalfCrossEntropy(const char* name, const XTensor& logits, const XTensor& labels);

/// (x - mean) / sqrt(variance + epsilon) * weight + bias
XTensor NormalizeRows(const XTensor& x, const XTensor& weight, const XTensor& bias, double epsilon);

}  // namespace sheaf::detail

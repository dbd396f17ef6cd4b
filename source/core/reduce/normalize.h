// What layers and losses do to each row of a tensor's last dimension, in Float32 or Float64.
// Results overflow only if they do not fit.
#pragma once

#include <utility>

#include "sheaf/core/fused/row_kernels.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Half of each row's cross-entropy, or their whole mean if there are any. The Int64 labels are
/// known to be good. `counted` is false for any rows whose results will be left out.
XTensor CrossEntropyOfRows(const char* name, const XTensor& logits, const XTensor& labels,
                           bool takes_mean, const XTensor& counted = {});

/// One of the mean losses of fused/row_kernels.h, and its gradient for `x`. It records no link.
std::pair<XTensor, XTensor> MeanLossAndGradient(RowKernel kernel, const XTensor& x,
                                                const XTensor& targets);

/// (x - mean) / sqrt(variance + epsilon) * weight + bias. Without a bias, the mean is taken to
/// be 0, as in RmsNorm.
XTensor NormalizeRows(const XTensor& x, const XTensor& weight, const XTensor& bias, double epsilon);

}  // namespace sheaf::detail

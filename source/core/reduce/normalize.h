// What layers and losses need of softmax.cpp, in forms that overflow only if their results do.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf::detail {

/// LogSoftmax times `share`, a power of two.
XTensor ScaledLogSoftmax(const XTensor& x, const Axes& over, double share);

/// (x - mean) / sqrt(variance + epsilon) along the last dimension, in Float32 or Float64.
XTensor Standardize(const XTensor& x, double epsilon);

}  // namespace sheaf::detail

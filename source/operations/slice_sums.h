#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::operations {

/// Sums of `x` by keys in [0, size) along `dim`, on the CPU and without any bags. A thread goes
/// through a whole slice of the earlier dimensions in order, so it pays if there are many of those
/// and their results fit a cache. The keys are a vector, or have the leading dimensions of `x`,
/// with `dim` among them. Integers give Int64, and floats their own type.
XTensor SumsInSlices(const XTensor& x, const XTensor& keys, int dim, int64_t size);

}  // namespace sheaf::operations

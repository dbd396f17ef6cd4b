// torch_scatter starts an extreme at the finite limit of its type, which shows in its results.
#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// As its scatters do: extremes at or beyond the limit become 0, and their indices, if any, -1.
Tensors LimitsAsEmpty(Tensors extremes, bool are_smallest);

/// As its reductions of ranges do: extremes stop at the limit, but for those of 16-bit floats.
Tensors HeldAtLimits(Tensors extremes, bool are_smallest);

/// As its log-sum-exp does: infinity becomes the limit, and minus infinity 0.
XTensor MadeFinite(const XTensor& values);

}  // namespace sheaf::operations

// Weighted sums and means, with their gradients.
#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

struct FoldOptions;
struct Sliced;

XTensor WeightedSum(const Sliced& in, const FoldOptions& options);
XTensor WeightedMean(const Sliced& in, const FoldOptions& options);

/// A sum or a mean in which each edge has weights of its own.
XTensor EdgeWeighted(const char* name, bool is_mean, const Sliced& in, const XTensor& weights,
                     const FoldOptions& options);

}  // namespace sheaf::detail

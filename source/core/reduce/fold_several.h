#pragma once

#include <vector>

#include "sheaf/core/reduce/reduce.h"

namespace sheaf::detail {

/// ReduceSeveral of Float32 or Float64, for distinct reductions among the first six.
XTensor FoldSeveral(const XTensor& x, const std::vector<Reduction>& reductions, const Axes& over,
                    const ReduceOptions& options);

}  // namespace sheaf::detail

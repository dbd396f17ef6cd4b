#pragma once

#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Permute, for an order that is known to be right.
XTensor Reorder(const XTensor& x, const std::vector<int>& order);

}  // namespace sheaf::detail

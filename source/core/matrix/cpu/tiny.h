#pragma once

#include "sheaf/core/matrix/kernels.h"

namespace sheaf::detail {

/// Runs a kernel that `is_tiny`, but for its activation.
void MultiplyTiny(const ProductKernel& kernel);

}  // namespace sheaf::detail

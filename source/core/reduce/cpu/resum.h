#pragma once

#include "sheaf/core/reduce/kernels.h"

namespace sheaf::detail {

/// A partial sum or a product can overflow where the total fits. This adds up again, in long
/// double, each slice whose Sum or Dot of floats came out infinite or NaN.
void ResumWhereNotFinite(const FoldKernel& kernel);

}  // namespace sheaf::detail

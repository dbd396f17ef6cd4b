#pragma once

#include "sheaf/core/fold/kernels.h"

namespace sheaf::detail {

/// Folds again, in long double, each slice whose Sum, Mean, Dot or Moments came out infinite or
/// NaN. That is also how an unsound state is marked.
void RefoldWhereNotFinite(const FoldKernel& kernel);

}  // namespace sheaf::detail

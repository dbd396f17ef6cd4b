#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Gather, for Int64 indices that are known to be good and that nothing will change.
XTensor GatherRows(const XTensor& x, const XTensor& rows);

}  // namespace sheaf::detail

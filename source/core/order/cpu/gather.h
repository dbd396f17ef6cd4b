#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// The members of a layout of one column, in their order.
XTensor GatherColumn(const XTensor& x, const Layout& layout);

}  // namespace sheaf::detail

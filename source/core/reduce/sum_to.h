#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Sums the floats `x` over the dimensions along which `shape` was broadcast to get its shape.
XTensor SumTo(const XTensor& x, const Shape& shape);

}  // namespace sheaf::detail

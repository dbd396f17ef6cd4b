#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// SumTo, recorded: the gradient of an input of `shape` that was broadcast.
XTensor SumBack(const XTensor& grad, const Shape& shape);

}  // namespace sheaf::detail

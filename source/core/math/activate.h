#pragma once

#include "sheaf/core/math/activation.h"

namespace sheaf::detail {

/// Records that `y` is the activation of `x`, whose elements are not read.
XTensor RecordActivation(Activation activation, const XTensor& x, const XTensor& y);

}  // namespace sheaf::detail

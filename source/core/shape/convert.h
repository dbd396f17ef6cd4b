#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// A copy of `x` in memory of its own.
XTensor Clone(const XTensor& x);

/// `x` on `device`: itself if it is there already, and otherwise a copy.
XTensor To(const XTensor& x, Device device);

/// `x` as `dtype`, or itself if it is that already. Conversion to an integer rounds toward 0 and
/// saturates, and NaN gives 0; to Bool, whatever is not 0 is true.
XTensor Cast(const XTensor& x, DataType dtype);

}  // namespace sheaf

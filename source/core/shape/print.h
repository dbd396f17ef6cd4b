#pragma once

#include <iosfwd>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// Writes the elements in nested brackets, then the type, the shape and the device. Of more than
/// 1,000 elements it shows the ends of each dimension.
std::ostream& operator<<(std::ostream& out, const XTensor& x);

}  // namespace sheaf

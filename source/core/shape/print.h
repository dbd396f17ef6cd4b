#pragma once

#include <iosfwd>

#include "sheaf/core/segment/segments.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// Writes the elements in nested brackets, then the type, the shape and the device. Of more than
/// 1,000 elements it shows the ends of each dimension.
std::ostream& operator<<(std::ostream& out, const XTensor& x);

/// Writes the numbers of bags and of rows, and the lengths; of more than 20, those at the ends.
std::ostream& operator<<(std::ostream& out, const Segments& bags);

}  // namespace sheaf

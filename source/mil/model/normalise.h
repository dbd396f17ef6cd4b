// The step between two layers, in one pass forward and one backward.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::mil {

/// Gives each row of a Float32 matrix a mean square of nearly 1, so that only its direction counts.
XTensor Normalised(const XTensor& rows);

}  // namespace sheaf::mil

// Variances and deviations that are made of recorded operations.
#pragma once

#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// From each slice's sum of squared deviations and its count or total weight.
XTensor DispersionFrom(const XTensor& squares, const XTensor& count, double correction, bool root,
                       double empty);

/// A weight says how many times its element counts.
XTensor WeightedDispersion(const Sliced& in, double correction, bool root, double empty);

}  // namespace sheaf::detail

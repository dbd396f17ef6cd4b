// Limits on gradients, applied in place between Backward and an optimiser's step. Neither waits for
// a GPU.
#pragma once

#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::nn {

/// Scales the gradients down until their joint norm is at most `limit`. Returns the norm that they
/// had, in Float64.
Droppable ClipGradNorm(const std::vector<XTensor>& parameters, double limit);

/// Holds each element of the gradients between -limit and limit.
void ClipGradValue(const std::vector<XTensor>& parameters, double limit);

}  // namespace sheaf::nn

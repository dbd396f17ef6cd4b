// Activations, element by element, for floats. NaN stays NaN.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The activations that MatrixMul can apply as it goes.
enum class Activation { None, Rectify, Sigmoid, Tanh };

/// max(x, 0), whose gradient at 0 is 0.
XTensor Rectify(const XTensor& x);

/// 1 / (1 + exp(-x)).
XTensor Sigmoid(const XTensor& x);

/// The hyperbolic tangent.
XTensor Tanh(const XTensor& x);

}  // namespace sheaf

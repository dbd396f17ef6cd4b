// Activations, element by element, for floats. NaN stays NaN.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The activations that MatrixMul can apply as it goes.
enum class Activation { None, Rectify, Sigmoid, Tanh };

/// The ReLU: max(x, 0), whose gradient at 0 is 0.
XTensor Rectify(const XTensor& x);

/// 1 / (1 + exp(-x)).
XTensor Sigmoid(const XTensor& x);

/// The hyperbolic tangent.
XTensor Tanh(const XTensor& x);

/// x where it is positive, and elsewhere slope * x.
XTensor LeakyRectify(const XTensor& x, double slope = 0.01);

/// x held between -1 and 1.
XTensor HardTanH(const XTensor& x);

/// x times the standard normal distribution function at x; not the approximation by tanh.
XTensor Gelu(const XTensor& x);

/// x * Sigmoid(x).
XTensor Silu(const XTensor& x);

/// log(1 + exp(x)), without overflow.
XTensor Softplus(const XTensor& x);

}  // namespace sheaf

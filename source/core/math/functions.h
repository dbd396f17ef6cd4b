// Functions, element by element. They need floats, but for Abs, Sign and Clip. Outside a
// function's domain the result is NaN, as in C.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// e to the power x.
XTensor Exp(const XTensor& x);

/// The natural logarithm.
XTensor Log(const XTensor& x);

/// log(1 + x), accurate near 0.
XTensor Log1p(const XTensor& x);

/// The square root.
XTensor Sqrt(const XTensor& x);

/// `base` to the power `exponent`, broadcast; the exponent's gradient is 0 where the base is.
XTensor Power(const XTensor& base, const XTensor& exponent);
XTensor Power(const XTensor& base, Scalar exponent);
XTensor Power(Scalar base, const XTensor& exponent);

/// The absolute value, whose gradient at 0 is 0.
XTensor Abs(const XTensor& x);

/// -1, 0 or 1, whose gradient is 0.
XTensor Sign(const XTensor& x);

/// The sine of radians.
XTensor Sin(const XTensor& x);

/// The cosine of radians.
XTensor Cos(const XTensor& x);

/// The tangent of radians.
XTensor Tan(const XTensor& x);

/// The next whole number down, whose gradient is 0.
XTensor Floor(const XTensor& x);

/// The next whole number up, whose gradient is 0.
XTensor Ceil(const XTensor& x);

/// The nearest whole number, or of two the even one; the gradient is 0.
XTensor Round(const XTensor& x);

/// x held between `low` and `high`; the gradient passes wherever x does, at the bounds too.
XTensor Clip(const XTensor& x, Scalar low, Scalar high);

}  // namespace sheaf

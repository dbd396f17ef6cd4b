// Elementwise arithmetic. Tensors broadcast as in NumPy, and a number takes the tensor's type.
// Integers wrap around on overflow.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// a + b.
XTensor operator+(const XTensor& a, const XTensor& b);
XTensor operator+(const XTensor& a, Scalar b);
XTensor operator+(Scalar a, const XTensor& b);

/// a - b.
XTensor operator-(const XTensor& a, const XTensor& b);
XTensor operator-(const XTensor& a, Scalar b);
XTensor operator-(Scalar a, const XTensor& b);

/// a * b, element by element.
XTensor operator*(const XTensor& a, const XTensor& b);
XTensor operator*(const XTensor& a, Scalar b);
XTensor operator*(Scalar a, const XTensor& b);

/// a / b, for floats.
XTensor operator/(const XTensor& a, const XTensor& b);
XTensor operator/(const XTensor& a, Scalar b);
XTensor operator/(Scalar a, const XTensor& b);

/// The remainder of a / b with the sign of `a`, as in C. For a `b` of 0 it is NaN, or in integers
/// 0.
XTensor Mod(const XTensor& a, const XTensor& b);
XTensor Mod(const XTensor& a, Scalar b);

/// a / b rounded down, as in NumPy; its gradient is 0. In integers it is 0 for a `b` of 0.
XTensor FloorDivide(const XTensor& a, const XTensor& b);
XTensor FloorDivide(const XTensor& a, Scalar b);

/// -x.
XTensor operator-(const XTensor& x);

/// x * scale + shift.
XTensor ScaleAndShift(const XTensor& x, Scalar scale, Scalar shift = 0);

// Updates in place change every alias of the target. They record no link, so tensors that require a
// gradient take part only under NoGrad. A temporary target that is a copy, such as a Slice of a
// later dimension or a Transpose, is refused, since the change would be lost with it.

/// Overwrites `target` with `source`, which is broadcast to its shape.
void Assign(const XTensor& target, const XTensor& source);
void Assign(XTensor&& target, const XTensor& source);

/// Overwrites the rows of `target` that the integers in the vector `rows` name, in time that does
/// not depend on its size. `values` broadcasts to what Gather would give. Of equal rows the last
/// wins.
void AssignRows(const XTensor& target, const XTensor& rows, const XTensor& values);
void AssignRows(XTensor&& target, const XTensor& rows, const XTensor& values);

/// Adds to them in the same way. Equal rows each add their values, in a fixed order.
void AddToRows(const XTensor& target, const XTensor& rows, const XTensor& values);
void AddToRows(XTensor&& target, const XTensor& rows, const XTensor& values);

/// Adds in place.
const XTensor& operator+=(const XTensor& a, const XTensor& b);
const XTensor& operator+=(const XTensor& a, Scalar b);
const XTensor& operator+=(XTensor&& a, const XTensor& b);
const XTensor& operator+=(XTensor&& a, Scalar b);

/// Subtracts in place.
const XTensor& operator-=(const XTensor& a, const XTensor& b);
const XTensor& operator-=(const XTensor& a, Scalar b);
const XTensor& operator-=(XTensor&& a, const XTensor& b);
const XTensor& operator-=(XTensor&& a, Scalar b);

/// Multiplies in place.
const XTensor& operator*=(const XTensor& a, const XTensor& b);
const XTensor& operator*=(const XTensor& a, Scalar b);
const XTensor& operator*=(XTensor&& a, const XTensor& b);
const XTensor& operator*=(XTensor&& a, Scalar b);

/// Divides in place, for floats.
const XTensor& operator/=(const XTensor& a, const XTensor& b);
const XTensor& operator/=(const XTensor& a, Scalar b);
const XTensor& operator/=(XTensor&& a, const XTensor& b);
const XTensor& operator/=(XTensor&& a, Scalar b);

}  // namespace sheaf

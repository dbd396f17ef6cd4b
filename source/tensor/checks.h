// Argument checks that many operations share. Each failure names the operation and the values.
#pragma once

#include <string>

#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/types.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// Integers written as `[4, 2]`.
template <class Range>
std::string Listed(const Range& values) {
  std::string text;
  for (const auto value : values) text.append(text.empty() ? "" : ", ") += std::to_string(value);
  return '[' + text + ']';
}

inline void CheckDefined(const char* operation, const XTensor& x) {
  if (!x.defined()) Fail(operation, "the tensor is undefined");
}

inline void CheckNumeric(const char* operation, const XTensor& x) {
  CheckDefined(operation, x);
  if (x.dtype() == DataType::Bool) Fail(operation, "needs numbers, not Bool; convert with Cast");
}

inline void CheckFloat(const char* operation, const XTensor& x) {
  CheckDefined(operation, x);
  if (!IsFloat(x.dtype())) Fail(operation, "needs a floating-point tensor, not ", x.dtype());
}

inline void CheckInteger(const char* operation, const char* role, const XTensor& x) {
  CheckDefined(operation, x);
  if (!IsInteger(x.dtype())) Fail(operation, role, " must be Int32 or Int64, not ", x.dtype());
}

inline void CheckIntegerVector(const char* operation, const char* role, const XTensor& x) {
  CheckInteger(operation, role, x);
  if (x.order() != 1) Fail(operation, role, " must be a vector, not of shape ", x.shape());
}

inline void CheckSameDevice(const char* operation, const XTensor& a, const XTensor& b) {
  CheckDefined(operation, a);
  CheckDefined(operation, b);
  if (a.device() != b.device()) {
    Fail(operation, "the tensors are on ", a.device(), " and ", b.device(), "; move one with To");
  }
}

/// The same device and the same type.
inline void CheckAlike(const char* operation, const XTensor& a, const XTensor& b) {
  CheckSameDevice(operation, a, b);
  if (a.dtype() != b.dtype()) {
    Fail(operation, "the tensors are ", a.dtype(), " and ", b.dtype(), "; convert one with Cast");
  }
}

/// Returns `dim` counted from the front.
inline int CheckDim(const char* operation, int64_t dim, const Shape& shape) {
  if (dim < -shape.order() || dim >= shape.order()) {
    Fail<OutOfRange>(operation, "dimension ", dim, " is out of range for shape ", shape);
  }
  return static_cast<int>(dim < 0 ? dim + shape.order() : dim);
}

}  // namespace sheaf::detail

#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of MatrixMul, given by name.
struct MatrixMulOptions {
  /// Uses the transpose of `a`, without making it.
  bool transpose_a = false;
  /// Uses the transpose of `b`, without making it.
  bool transpose_b = false;
  /// A vector that is added to every row of the product.
  XTensor bias = {};
};

/// The product of two matrices of floats.
XTensor MatrixMul(const XTensor& a, const XTensor& b, const MatrixMulOptions& options = {});

}  // namespace sheaf

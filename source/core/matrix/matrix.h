#pragma once

#include "sheaf/core/math/activation.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The options of MatrixMul, given by name.
struct MatrixMulOptions {
  /// Uses the transpose of `a`, without making it.
  bool transpose_a = false;
  /// Uses the transpose of `b`, without making it.
  bool transpose_b = false;
  /// A vector that is added to every row of the result.
  XTensor bias = {};
  /// Applied after the bias, without a tensor in between.
  Activation activation = Activation::None;
};

/// The matrix product of two tensors of floats. As in NumPy, dimensions before the last two are
/// batches, which broadcast, and a vector is a row on the left and a column on the right.
XTensor MatrixMul(const XTensor& a, const XTensor& b, const MatrixMulOptions& options = {});

/// Lets GPUs round the Float32 factors of MatrixMul to TF32's 11 bits, for the whole process. It is
/// off until this turns it on.
void SetTf32Allowed(bool allowed);

/// Whether GPUs may use TF32.
bool Tf32Allowed();

}  // namespace sheaf

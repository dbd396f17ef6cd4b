#pragma once

#include "sheaf/core/matrix/matrix.h"

namespace sheaf::detail {

/// MatrixMul, for matrices or equal batches of them, of a type that their device multiplies. Under
/// a MixedPrecision on a GPU, `a` may be rounded already, and a product that `narrows` is rounded
/// too; it has no bias. Such tensors have gradients in their own type, and no second derivative.
XTensor RecordProduct(const XTensor& a, const XTensor& b, const MatrixMulOptions& options,
                      bool narrows = false);

/// `y + MatrixMul(a, b)`, in the memory of `y` if nothing else can see that.
XTensor AddProduct(XTensor y, const XTensor& a, const XTensor& b, bool transpose_b);

}  // namespace sheaf::detail

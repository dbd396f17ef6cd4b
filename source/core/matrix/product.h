#pragma once

#include "sheaf/core/matrix/matrix.h"

namespace sheaf::detail {

/// MatrixMul, for matrices or equal batches of them, of a type that their device multiplies. Under
/// a MixedPrecision on a GPU, an `a` that needs no gradient may be rounded already.
XTensor RecordProduct(const XTensor& a, const XTensor& b, const MatrixMulOptions& options);

}  // namespace sheaf::detail

#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf {

/// Multiplies each row of `x`, `[rows, inputs]`, by the matrix of its bag among `matrices`,
/// `[bags, inputs, outputs]`. The result is `[rows, outputs]`, in the order of the rows. Each row
/// must be in exactly one bag.
template <std::same_as<Segments> S>
XTensor MatrixMul(const XTensor& x, const XTensor& matrices, const S& bags);

}  // namespace sheaf

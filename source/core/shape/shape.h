#pragma once

#include <initializer_list>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The same memory under another shape of the same size.
XTensor Reshape(const XTensor& x, const Shape& shape);

/// The same, where one length may be -1 to stand for whatever is left.
XTensor Reshape(const XTensor& x, std::initializer_list<int64_t> dims);

/// The same memory without dimension `dim`, whose length must be 1.
XTensor Squeeze(const XTensor& x, int dim);

/// The same memory with a new dimension of length 1, which is dimension `dim` of the result.
XTensor Unsqueeze(const XTensor& x, int dim);

/// These release a temporary, so that an update in place can tell that it would be lost.
XTensor Reshape(XTensor&& x, const Shape& shape);
XTensor Reshape(XTensor&& x, std::initializer_list<int64_t> dims);
XTensor Squeeze(XTensor&& x, int dim);
XTensor Unsqueeze(XTensor&& x, int dim);

/// A copy whose dimension i is dimension `order[i]` of `x`.
XTensor Permute(const XTensor& x, const std::vector<int>& order);

/// A copy with two dimensions swapped, by default the last two.
XTensor Transpose(const XTensor& x, int dim_a = -2, int dim_b = -1);

/// A copy that is repeated out to `shape`, by NumPy's rules.
XTensor BroadcastTo(const XTensor& x, const Shape& shape);

}  // namespace sheaf

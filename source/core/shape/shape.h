#pragma once

#include <initializer_list>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// The same memory under another shape of the same size.
XTensor Reshape(const XTensor& x, const Shape& shape);

/// The same, where one length may be -1 to stand for whatever is left.
XTensor Reshape(const XTensor& x, std::initializer_list<int64_t> dims);

/// The rows of `x` that the integers in `indices` name, with the shape of `indices` in place of
/// dimension 0. On a GPU it waits to check the indices, and so does its gradient.
XTensor Gather(const XTensor& x, const XTensor& indices);

}  // namespace sheaf

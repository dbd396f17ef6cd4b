// Tensors that are filled, converted or copied from another. They trust their arguments and record
// no link.
#pragma once

#include <vector>

#include "sheaf/tensor/shapes.h"
#include "sheaf/tensor/types.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// A tensor with `value` in every element.
XTensor Filled(const Shape& shape, DataType dtype, Device device, const Number& value = {});

/// Zeros of `shape`, of the type and on the device of `like`.
inline XTensor ZerosLike(const XTensor& like, const Shape& shape) {
  return Filled(shape, like.dtype(), like.device());
}

/// The vector 0, 1, ..., count - 1.
XTensor Counting(int64_t count, DataType dtype, Device device);

/// `x` in `dtype`; itself if it is already.
XTensor Converted(const XTensor& x, DataType dtype);

/// A 16-bit float in Float32, and anything else as it is.
inline XTensor Unpacked(const XTensor& x) {
  return x.defined() && IsHalf(x.dtype()) ? Converted(x, DataType::Float32) : x;
}

/// `x` repeated out to `shape`; a view if that adds no elements.
XTensor Broadcast(const XTensor& x, const Shape& shape);

/// Dimension i of the result is dimension `order[i]` of `x`.
XTensor Permuted(const XTensor& x, const std::vector<int>& order);

/// The elements of `x`, seen as `[rows, columns]`, column by column.
XTensor Transposed(const XTensor& x, int64_t rows, int64_t columns);

/// The order that undoes `order`.
std::vector<int> InverseOrder(const std::vector<int>& order);

/// The rows of `x` that the Int64 tensor `rows` names. A row of -1 has every bit set, which in
/// Int64 is -1 again.
XTensor TakeRows(const XTensor& x, const XTensor& rows);

/// Copies `length` places of dimension `dim`, from `from_first` on, to `to_first` on. The other
/// dimensions are the same.
void CopyAlong(int dim, int64_t length, const XTensor& to, int64_t to_first, const XTensor& from,
               int64_t from_first);

}  // namespace sheaf::detail

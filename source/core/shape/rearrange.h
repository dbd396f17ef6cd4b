// Copies that move elements about. They trust their arguments and record no link.
#pragma once

#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::detail {

/// `x` repeated out to `shape`; a view if that adds no elements.
XTensor Broadcast(const XTensor& x, const Shape& shape);

/// Dimension i of the result is dimension `order[i]` of `x`. This one records its link.
XTensor Reorder(const XTensor& x, const std::vector<int>& order);

/// The order that undoes `order`.
std::vector<int> InverseOrder(const std::vector<int>& order);

/// The rows of `x` that the Int64 tensor `rows` names. A row of -1 has every bit set, which in
/// Int64 is -1 again.
XTensor TakeRows(const XTensor& x, const XTensor& rows);

/// Copies `length` places of dimension `dim`, from `from_first` on, to `to_first` on. The other
/// dimensions are the same.
void CopyAlong(int dim, int64_t length, const XTensor& to, int64_t to_first, const XTensor& from,
               int64_t from_first);

/// `shape` with `length` as that of dimension `dim`.
Shape WithLength(const Shape& shape, int dim, int64_t length);

/// `shape` behind as many dimensions of length 1 as make its order `order`.
Shape WithOrder(const Shape& shape, int order);

/// `shape` with `rows` in place of its dimension 0.
Shape WithRows(const Shape& shape, const Shape& rows);

/// The product of the lengths of dimensions [first, end).
int64_t SizeBetween(const Shape& shape, int first, int end);

}  // namespace sheaf::detail

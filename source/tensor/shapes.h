// Shapes that are made from other shapes. These trust their arguments.
#pragma once

#include <optional>

#include "sheaf/tensor/shape.h"

namespace sheaf::detail {

/// `shape` with `length` as that of dimension `dim`.
Shape WithLength(const Shape& shape, int dim, int64_t length);

/// `shape` behind as many dimensions of length 1 as make its order `order`.
Shape WithOrder(const Shape& shape, int order);

/// `shape` with `rows` in place of its dimension 0.
Shape WithRows(const Shape& shape, const Shape& rows);

/// The product of the lengths of dimensions [first, end).
int64_t SizeBetween(const Shape& shape, int first, int end);

/// The shape that `a` and `b` broadcast to, if they do.
std::optional<Shape> BroadcastShape(const Shape& a, const Shape& b);

}  // namespace sheaf::detail

// Bags from arrays of any type, whose sizes depend on what the arrays hold.
#pragma once

#include <optional>

#include "sheaf/core/segment/segments.h"
#include "sheaf/operations/array.h"

namespace sheaf::operations {

/// What GroupColumns gives.
struct ColumnGroups {
  Arrays keys;  ///< Each bag's value in each column, of that column's type.
  Segments bags;
};

/// GroupBy for columns of integers, floats or Booleans. A row is in no bag if it has a NaN, or if
/// the Bool vector `known` is given and false for it.
ColumnGroups GroupColumns(const Arrays& columns, XTensor known = {});

/// Windows of its four arrays. The times take a common type.
Segments WindowsFrom(const Arrays& arrays, const std::optional<Scalar>& span);

/// An array of indices or keys as a tensor. An empty list, or an array made of one, is of floats.
XTensor IntegersOf(const Array& array);

}  // namespace sheaf::operations

#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

class Bags;

/// A tensor seen as `[rows, inner]`, with each row in one bag. This is all that kernels know: a
/// dense `[outer, length, inner]` is `outer` bags of equal length. A *slice* is one column of a
/// bag.
///
/// Rows taken bag by bag are *members*. Member m is row m unless `members` says otherwise.
struct Layout {
  static Layout Dense(int64_t outer, int64_t length, int64_t inner) {
    return {outer, outer * length, inner, length};
  }

  /// The first member of `bag`, and the end of the bag before it.
  SHEAF_SHARED int64_t Begin(int64_t bag) const { return offsets ? offsets[bag] : bag * longest; }
  SHEAF_SHARED int64_t RowOf(int64_t member) const { return members ? members[member] : member; }

  /// What users call the index of a position in a bag: itself along a dimension, else its row.
  SHEAF_SHARED int64_t IndexOf(int64_t bag_begin, int64_t position) const {
    return offsets ? RowOf(bag_begin + position) : position;
  }

  int64_t bags = 0;
  int64_t rows = 0;
  int64_t inner = 0;
  int64_t longest = 0;               ///< The most rows in a bag; in every bag if it is dense.
  const int64_t* offsets = nullptr;  ///< bags + 1 of them, or null if dense.
  const int64_t* members = nullptr;
  const Bags* source = nullptr;  ///< On the host: keeps the work plans of ragged bags.
};

/// A tensor or a number, broadcast over a Layout whose rows are cut into heads of equal width.
struct Operand {
  SHEAF_SHARED int64_t Offset(int64_t bag, int64_t row, int64_t head, int64_t column) const {
    return bag * bag_stride + row * row_stride + (per_column ? column : head * head_stride);
  }

  const void* data = nullptr;  ///< Null for the number.
  int64_t bag_stride = 0;
  int64_t row_stride = 0;
  int64_t head_stride = 0;
  bool per_column = false;  ///< Otherwise one value serves all the columns of a head.
  Number number = {};
};

}  // namespace sheaf::detail

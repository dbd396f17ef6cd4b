#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

class Bags;

/// A bag's number for each of several things.
struct Keys {
  SHEAF_SHARED int32_t operator[](int64_t i) const {
    return are_bytes ? static_cast<const uint8_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }

  const void* data = nullptr;
  bool are_bytes = false;
};

/// Integers of 32 or 64 bits.
struct Indices {
  SHEAF_SHARED int64_t operator[](int64_t i) const {
    return wide ? static_cast<int64_t*>(data)[i] : static_cast<int32_t*>(data)[i];
  }
  SHEAF_SHARED void Set(int64_t i, int64_t index) const {
    if (wide) static_cast<int64_t*>(data)[i] = index;
    if (!wide) static_cast<int32_t*>(data)[i] = static_cast<int32_t>(index);
  }

  void* data = nullptr;
  bool wide = true;
};

/// A tensor seen as `[rows, inner]`, with each row in one bag. This is all that kernels know: a
/// dense `[outer, length, inner]` is `outer` bags of equal length. A *slice* is one column of a
/// bag.
///
/// Rows taken bag by bag are *members*. Member m is row m unless `members` says otherwise. Where
/// bags *overlap*, a row can be any number of members, and `rows` counts those.
struct Layout {
  static Layout Dense(int64_t outer, int64_t length, int64_t inner) {
    return {outer, outer * length, inner, length};
  }

  SHEAF_SHARED bool is_ragged() const { return source != nullptr; }
  /// Like `longest`, but the same however the bags were made, so that the order of a sum can depend
  /// on it.
  SHEAF_SHARED int64_t length_limit() const { return is_ragged() ? rows : longest; }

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
  int64_t longest = 0;               ///< No bag has more rows; if it is dense, each has so many.
  const int64_t* offsets = nullptr;  ///< bags + 1 of them, or null if dense.
  const int64_t* members = nullptr;
  const Bags* source = nullptr;  ///< On the host: keeps the tables of ragged bags.
  Keys owners = {};  ///< Each row's bag, in place of offsets and members, for going row by row.
  bool overlaps = false;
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
  bool by_member = false;  ///< For a fold's weights: `row_stride` is from member to member.
};

/// Which elements a reduction leaves out.
struct Omission {
  SHEAF_SHARED bool any() const { return mask.data != nullptr || skips_nan; }
  SHEAF_SHARED const Truth* MaskAt(int64_t bag, int64_t row, int64_t column) const {
    return static_cast<const Truth*>(mask.data) + mask.Offset(bag, row, 0, column);
  }
  template <class T>
  SHEAF_SHARED bool Keeps(T value, int64_t bag, int64_t row, int64_t column) const {
    const bool is_number = value == value;  // NOLINT(misc-redundant-expression): false for NaN.
    return (is_number || !skips_nan) && (mask.data == nullptr || *MaskAt(bag, row, column));
  }

  Operand mask = {};  ///< Of Bool, without heads; or without data.
  bool skips_nan = false;
};

}  // namespace sheaf::detail

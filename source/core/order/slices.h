// What the order kernels read: each slice, with each value as an ordered key.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

template <class Key>
inline constexpr Key kHighestKey = static_cast<Key>(~std::make_unsigned_t<Key>{0} >> 1);

template <class Key>
inline constexpr auto kInfinityKey = static_cast<Key>(sizeof(Key) == 4 ? 0x7f800000
                                                                       : 0x7ff0000000000000);

/// The floats that are as wide as a key.
template <class Key>
using FloatOf = std::conditional_t<sizeof(Key) == 4, float, double>;

/// A key and a position, ordered by the key first.
template <class Key>
struct Placed {
  static SHEAF_SHARED Placed Last() { return {kHighestKey<Key>, kHighestKey<int64_t>}; }
  SHEAF_SHARED bool operator<(const Placed& b) const {
    return key < b.key || (key == b.key && position < b.position);
  }
  explicit operator Key() const { return key; }

  Key key;
  int64_t position;
};

/// Where the elements of a slice are: side by side, or in the rows that `members` names.
struct SlicePositions {
  SHEAF_SHARED int64_t operator[](int64_t position) const {
    return members ? members[position] * inner : position;
  }

  const int64_t* members;
  int64_t inner;
};

/// One slice.
template <class Key>
struct KeySlice {
  SHEAF_SHARED Key operator[](int64_t position) const {
    Key raw;
    memcpy(&raw, __builtin_assume_aligned(bits + where[position], sizeof(Key)), sizeof(Key));
    return IsMasked(position) ? left_out : KeyOf(raw);
  }

  SHEAF_SHARED bool IsMasked(int64_t position) const {
    return mask && !mask[(where.members ? where.members[position] : position) * mask_stride];
  }

  /// An integer can have the key of what is left out.
  SHEAF_SHARED bool Keeps(int64_t position, Key key) const {
    return key != left_out || (!is_float && !IsMasked(position));
  }

  /// Calls `visit(slice)` with this slice. If it has no mask, the compiler knows that there.
  template <class Visitor>
  SHEAF_SHARED void ByMask(const Visitor& visit) const {
    if (mask != nullptr) return visit(*this);
    KeySlice plain = *this;
    plain.mask = nullptr;
    visit(plain);
  }

  /// A signed integer in the order of the value: both zeros give 0, and every NaN the same key.
  SHEAF_SHARED Key KeyOf(Key raw) const {
    const Key size = raw & kHighestKey<Key>;
    const Key of_float = size > kInfinityKey<Key> ? nan_key : raw < 0 ? -size : size;
    return ((of_float & is_float) | (raw & ~is_float)) ^ descending;
  }

  /// For ascending keys.
  SHEAF_SHARED bool IsNaN(Key key) const { return is_float && key == kHighestKey<Key>; }

  const Key* bits;
  SlicePositions where;
  Key is_float, descending;  ///< All bits set, or none.
  int64_t bag, column;
  int64_t begin, length;  ///< The bag's members.
  int64_t start;          ///< Its offset among all the slices.
  int64_t cell;           ///< Its place in a `[bags, inner]` result.
  Key nan_key, left_out;
  const uint8_t* mask;  ///< Any byte but 0 keeps its element.
  int64_t mask_stride;
};

/// A tensor's slices. Bags with members are read where they are, in `[rows, inner]`. Consecutive
/// bags are given as `[inner, rows]`, so that each slice is one stretch of memory, and so are
/// members that have been gathered.
struct KeySlices {
  /// Makes what is left out come before every float, or with `last` after them all, NaN included.
  void Omit(const Omission& omission, bool last) {
    const int64_t highest = key_bytes == 4 ? kHighestKey<int32_t> : kHighestKey<int64_t>;
    const bool is_high = last != descending;
    mask = omission.mask;
    omits = omission.any();
    left_out = last ? highest : ~highest;
    nan_key = omission.skips_nan ? (is_high ? highest : ~highest) : highest - (is_high && omits);
  }

  template <class Key>
  SHEAF_SHARED KeySlice<Key> At(int64_t bag, int64_t column) const {
    const int64_t begin = layout.Begin(bag);
    const int64_t start = column * layout.rows + begin;
    const bool is_scattered = layout.members && !is_gathered;
    return {static_cast<const Key*>(bits) + (is_scattered ? column : start),
            {is_scattered ? layout.members + begin : nullptr, layout.inner},
            -Key{is_float},
            -Key{descending},
            bag,
            column,
            begin,
            layout.Begin(bag + 1) - begin,
            start,
            bag * layout.inner + column,
            static_cast<Key>(nan_key),
            static_cast<Key>(left_out),
            mask.data ? static_cast<const uint8_t*>(mask.data) +
                            mask.Offset(bag, layout.members ? 0 : begin, 0, column)
                      : nullptr,
            mask.row_stride};
  }

  Layout layout;
  const void* bits;
  int64_t key_bytes;
  bool is_float;
  bool descending = false;
  bool omits = false;
  bool is_gathered = false;  ///< Then there is no mask.
  int64_t nan_key = 0;       ///< Before it is reversed for a descending order.
  int64_t left_out = 0;
  Operand mask = {};
};

/// Calls `visit` with a zero of the slices' key type.
template <class Visitor>
void VisitKey(const KeySlices& slices, const Visitor& visit) {
  slices.key_bytes == 4 ? visit(int32_t{}) : visit(int64_t{});
}

}  // namespace sheaf::detail

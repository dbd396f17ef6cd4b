// What the order kernels read: each slice as one run of memory, and each value as an ordered key.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sheaf/core/kernel/layout.h"

namespace sheaf::detail {

template <class Key>
inline constexpr Key kHighestKey = static_cast<Key>(~std::make_unsigned_t<Key>{0} >> 1);

template <class Key>
inline constexpr auto kInfinityKey = static_cast<Key>(sizeof(Key) == 4 ? 0x7f800000
                                                                       : 0x7ff0000000000000);

/// The floats that are as wide as a key.
template <class Key>
using FloatOf = std::conditional_t<sizeof(Key) == 4, float, double>;

/// One slice.
template <class Key>
struct Run {
  /// A signed integer in the order of the value: both zeros give 0, and every NaN the highest key.
  SHEAF_SHARED Key operator[](int64_t position) const {
    Key key;
    memcpy(&key, __builtin_assume_aligned(bits + position, sizeof(Key)), sizeof(Key));

    const Key size = key & kHighestKey<Key>;
    const Key of_float = size > kInfinityKey<Key> ? kHighestKey<Key> : key < 0 ? -size : size;
    return ((of_float & is_float) | (key & ~is_float)) ^ descending;
  }

  /// For ascending keys.
  SHEAF_SHARED bool IsNaN(Key key) const { return is_float && key == kHighestKey<Key>; }

  const Key* bits;
  Key is_float, descending;  ///< All bits set, or none.
  int64_t bag, column;
  int64_t begin, length;  ///< The bag's members.
  int64_t start;          ///< Its offset among all the runs.
  int64_t cell;           ///< Its place in a `[bags, inner]` result.
};

/// A tensor as `[inner, members]`, with the layout that it had as `[rows, inner]`.
struct Runs {
  template <class Key>
  SHEAF_SHARED Run<Key> At(int64_t bag, int64_t column) const {
    const int64_t begin = layout.Begin(bag);
    const int64_t start = column * layout.rows + begin;
    return {static_cast<const Key*>(bits) + start,
            -Key{is_float},
            -Key{descending},
            bag,
            column,
            begin,
            layout.Begin(bag + 1) - begin,
            start,
            bag * layout.inner + column};
  }

  Layout layout;
  const void* bits;
  int64_t key_bytes;
  bool is_float;
  bool descending = false;
};

/// Calls `visit` with a zero of the runs' key type.
template <class Visitor>
void VisitKey(const Runs& runs, const Visitor& visit) {
  runs.key_bytes == 4 ? visit(int32_t{}) : visit(int64_t{});
}

}  // namespace sheaf::detail

#pragma once

#include <atomic>
#include <bit>
#include <concepts>
#include <cstring>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/kernel/tally.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// For indices of shape `[bags, count, inner]`, no two of which name the same element. Forward,
/// taken[i] is the element that index i names, or `padding` for -1; backward it goes the other
/// way.
struct TakeKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t index = indices[i];
      const int64_t at =
          (i / per_bag * length + index) * inner.divisor() + (i - i / inner * inner.divisor());
      if (!backward) {
        taken[i] = index < 0 ? padding : elements[at];
      } else if (index >= 0) {
        elements[at] = taken[i];
      }
    }
    T* elements;
    T* taken;
    const int64_t* indices;
    int64_t length;  ///< Of a dense bag, from whose start indices count; otherwise 0.
    Divider inner, per_bag;
    T padding;
    bool backward;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) {
      loop(count,
           Body<T>{static_cast<T*>(elements), static_cast<T*>(taken), indices,
                   layout.is_ragged() ? 0 : layout.longest, Divider(layout.inner),
                   Divider(count / Greatest<int64_t>(layout.bags, 1)), padding.As<T>(), backward});
    });
  }

  Layout layout;
  DataType dtype;
  void* elements;
  void* taken;
  const int64_t* indices;
  int64_t count;
  Number padding = {};
  bool backward = false;
};

/// Finds the first position of each index, in time that does not depend on the size of the table.
/// `firsts` has an entry for each row of the table, and need not be initialised. Without `keys` it
/// goes from the end, and puts -1 in place of each index that comes again later.
struct FirstsKernel {
  enum class Phase { Clear, Lower, Read };

  SHEAF_SHARED void operator()(int64_t i) const {
    const auto position = static_cast<int32_t>(keys ? i : count - 1 - i);
    if (rows[i] < 0) {
      keys[i] = position;
      return;
    }
    int32_t& first = firsts[rows[i]];
#ifdef __CUDA_ARCH__
    if (phase == Phase::Clear) first = INT32_MAX;
    if (phase == Phase::Lower && position < first) atomicMin(&first, position);
#else
    std::atomic_ref shared(first);
    if (phase == Phase::Clear) shared.store(INT32_MAX, std::memory_order_relaxed);
    for (int32_t seen = INT32_MAX; phase == Phase::Lower && position < seen;) {
      if (shared.compare_exchange_weak(seen, position, std::memory_order_relaxed)) break;
    }
#endif
    if (phase != Phase::Read) return;
    if (keys) keys[i] = first;
    if (!keys && first != position) rows[i] = -1;
  }

  template <std::invocable<int64_t, FirstsKernel> Loop>
  void operator()(const Loop& loop) const {
    for (const Phase next : {Phase::Clear, Phase::Lower, Phase::Read})
      loop(count, FirstsKernel{count, rows, firsts, keys, next});
  }

  int64_t count;
  int64_t* rows;
  int32_t* firsts;
  int32_t* keys;  ///< Gets the first position of each position's index.
  Phase phase = Phase::Clear;
};

/// Adds row i of `sums` to row `rows[i]` of `table`, where i is its own key.
struct AddRowsKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t element) const {
      const int64_t i = element / width;
      if (keys[i] != i || rows[i] < 0) return;
      T& to = table[element + (rows[i] - i) * width.divisor()];
      if constexpr (std::is_integral_v<T>) {
        to = static_cast<T>(static_cast<std::make_unsigned_t<T>>(to) + sums[element]);
      } else {
        to = T(Widened<T>(to) + Widened<T>(sums[element]));
      }
    }
    const int64_t* rows;
    const int32_t* keys;
    Divider width;
    const T* sums;
    T* table;
  };

  void operator()(const auto& loop) const {
    VisitAmong<float, double, Float16, BFloat16, int32_t, int64_t>(dtype, [&]<class T>(T) {
      loop(count * width, Body<T>{rows, keys, Divider(width), static_cast<const T*>(sums),
                                  static_cast<T*>(table)});
    });
  }

  DataType dtype;
  int64_t count, width;
  const int64_t* rows;
  const int32_t* keys;
  const void* sums;
  void* table;
};

/// Turns indices of shape `[outer, count, inner]`, along the middle dimension of a tensor of shape
/// `[outer, length, inner]`, into row-major positions in it. -1 stays.
struct PlacesKernel {
  SHEAF_SHARED void operator()(int64_t i) const {
    if (indices[i] < 0) return;
    indices[i] = (i / per_outer * length + indices[i] - i / inner) * inner.divisor() + i;
  }

  template <std::invocable<int64_t, PlacesKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(size, *this);
  }

  int64_t size, length;
  Divider per_outer, inner;
  int64_t* indices;
};

/// Adds `grad`, of shape `[outer, count, inner]`, to the elements of `table` that it was taken
/// from. No two slices share one, so each is gone through in order by one thread.
struct AddAlongKernel {
  static constexpr int kLanes = 32;

  template <class T>
  struct Body {
    /// With the lanes of a warp, each of which has one element of every 32.
    SHEAF_SHARED void AddTogether([[maybe_unused]] int64_t slice, [[maybe_unused]] int lane) const {
#ifdef __CUDA_ARCH__
      for (int64_t done = 0; done < count; done += kLanes) {
        const int64_t j = slice * count + Least(done + lane, count - 1);
        const int64_t row = done + lane < count ? rows[j] : -1;
        const T value = grad[j];
        int turn = __popc(__match_any_sync(~0U, row < 0 ? -1 - lane : row) & ((1U << lane) - 1));
        for (; __any_sync(~0U, turn >= 0); --turn) {
          if (turn == 0 && row >= 0) table[row] += value;
          __syncwarp();
        }
      }
#endif
    }
    SHEAF_SHARED void operator()(int64_t slice) const {
      if (by_warps) return AddTogether(slice / kLanes, static_cast<int>(slice % kLanes));
      const int64_t outer = slice / inner;
      const int64_t column = slice - outer * inner.divisor();
      for (int64_t j = outer * count; j < (outer + 1) * count; ++j) {
        const int64_t element = j * inner.divisor() + column;
        const int64_t row = rows[are_elements ? element : j];
        if (row >= 0) table[are_elements ? row : row * inner.divisor() + column] += grad[element];
      }
    }
    int64_t count;
    Divider inner;
    const int64_t* rows;
    bool are_elements;
    const T* grad;
    T* table;
    bool by_warps;
  };

  void operator()(const auto& loop) const {
    const bool by_warps = has_warps && inner == 1 && count >= kLanes / 2;
    VisitFloat(dtype, [&]<class T>(T) {
      loop(by_warps ? slices * kLanes : slices,
           Body<T>{count, Divider(inner), rows, are_elements, static_cast<const T*>(grad),
                   static_cast<T*>(table), by_warps},
           count);
    });
  }

  DataType dtype;
  int64_t slices, count, inner;
  const int64_t* rows;
  bool are_elements;  ///< Otherwise each is a row of `inner` elements.
  const void* grad;
  void* table;
  bool has_warps;
};

/// Fills row i of `out` where `rows[i]` is -1. That is rare, so an item is a stretch of a row.
struct PaddingKernel {
  static constexpr int64_t kStretch = 32;

  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t item) const {
      const int64_t i = item / stretches;
      if (rows[i] >= 0) return;
      const int64_t first = (item - i * stretches.divisor()) * kStretch;
      for (int64_t c = first; c < Least(first + kStretch, width); ++c) out[i * width + c] = fill;
    }
    const int64_t* rows;
    Divider stretches;
    int64_t width;
    T fill;
    T* out;
  };

  void operator()(const auto& loop) const {
    const Divider stretches(CeilDiv(width, kStretch));
    VisitType(dtype, [&]<class T>(T) {
      loop(count * stretches.divisor(),
           Body<T>{rows, stretches, width, fill.As<T>(), static_cast<T*>(out)});
    });
  }

  DataType dtype;
  int64_t count, width;
  const int64_t* rows;
  Number fill;
  void* out;
};

/// Copies row i of `values`, or without those zeros, to row `rows[i]` of `table`, unless that is
/// -1.
struct PutRowsKernel {
  template <class Word>
  struct Body {
    SHEAF_SHARED void operator()(int64_t element) const {
      const int64_t i = element / width;
      if (rows[i] >= 0)
        table[element + (rows[i] - i) * width.divisor()] = values ? values[element] : 0;
    }
    const int64_t* rows;
    Divider width;
    const Word* values;
    Word* table;
  };

  void operator()(const auto& loop) const {
    int64_t word = 16;
    while (width * element_bytes % word != 0 || !IsAligned(values, word) || !IsAligned(table, word))
      word /= 2;
    const int64_t words = width * element_bytes / word;
    VisitWidth(word, [&]<class Word>(Word) {
      loop(count * words, Body<Word>{rows, Divider(words), static_cast<const Word*>(values),
                                     static_cast<Word*>(table)});
    });
  }

  int64_t element_bytes, count, width;
  const int64_t* rows;
  const void* values;
  void* table;
};

/// So many flags are packed into a word.
inline constexpr int kWordFlags = 32;

struct PackFlagsKernel {
  void operator()(const std::invocable<int64_t, PackFlagsKernel, int64_t> auto& loop) const {
    loop(CeilDiv(size, kWordFlags), *this, 4);
  }

  SHEAF_SHARED void operator()(int64_t i) const {
    const uint8_t* const own = flags + i * kWordFlags;
    uint32_t bits = 0;
    if (are_aligned && (i + 1) * kWordFlags <= size && std::endian::native == std::endian::little) {
      for (int k = 0; k < kWordFlags; k += 8) {
        // The top bit of each byte that is not 0, and then those eight bits side by side.
        constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
        uint64_t bytes = 0;
        memcpy(&bytes, __builtin_assume_aligned(own + k, 8), 8);
        const uint64_t tops = (((bytes & kLow) + kLow) | bytes) & ~kLow;
        bits |= static_cast<uint32_t>((tops >> 7) * 0x0102040810204080 >> 56) << k;
      }
    } else {
      for (int k = 0; k < Least<int64_t>(kWordFlags, size - i * kWordFlags); ++k)
        bits |= (own[k] != 0 ? 1U : 0U) << k;
    }
    words[i] = bits;
  }

  const uint8_t* flags;  ///< Any byte but 0 is set.
  int64_t size;
  bool are_aligned;  ///< To 8 bytes.
  uint32_t* words;
};

/// Counts the bits that are set before each word, and in all.
struct SetBitsTally {
  struct Total {
    SHEAF_SHARED Total operator+(const Total& b) const { return {set + b.set}; }
    int64_t set = 0;
  };

  SHEAF_SHARED uint32_t Read(int64_t i) const { return words[i]; }
  static SHEAF_SHARED Total Of(int64_t /*i*/, uint32_t bits) {
    return {bits == 0 ? 0 : CountBits(bits)};
  }
  SHEAF_SHARED void Conclude(const Total& all) const { *count = all.set; }
  static SHEAF_SHARED bool Places(const Total& /*all*/) { return true; }
  SHEAF_SHARED void Place(int64_t i, uint32_t /*bits*/, const Total& /*own*/, const Total& earlier,
                          const Total& /*all*/) const {
    before[i] = earlier.set;
  }

  const uint32_t* words;
  int64_t* before;
  int64_t* count;
};

/// Lists the positions of those bits. An item is a word. With `by_bits` it is the same bit of a few
/// words, so that a GPU's neighbouring threads write neighbouring positions.
struct ListBitsKernel {
  static constexpr int kWords = 4;

  void operator()(const std::invocable<int64_t, ListBitsKernel, int64_t> auto& loop) const {
    loop(by_bits ? CeilDiv(count, kWords) * kWordFlags : count, *this, 8);
  }

  SHEAF_SHARED void operator()(int64_t i) const {
    by_bits ? ListBit(i / kWordFlags * kWords, static_cast<int>(i % kWordFlags)) : ListWord(i);
  }

  SHEAF_SHARED void ListWord(int64_t word) const {
    uint32_t bits = words[word];
    for (int64_t at = before[word]; bits != 0; bits &= bits - 1) {
#ifdef __CUDA_ARCH__
      positions[at++] = word * kWordFlags + __ffs(bits) - 1;
#else
      positions[at++] = word * kWordFlags + std::countr_zero(bits);
#endif
    }
  }

  SHEAF_SHARED void ListBit(int64_t first, int bit) const {
    uint32_t bits[kWords];
    int64_t at[kWords];
    for (int k = 0; k < kWords; ++k) {
      bits[k] = first + k < count ? words[first + k] : 0;
      at[k] = first + k < count ? before[first + k] : 0;
    }
    const uint32_t own = 1U << bit;
    for (int k = 0; k < kWords; ++k) {
      if ((bits[k] & own) != 0)
        positions[at[k] + CountBits(bits[k] & (own - 1))] = (first + k) * kWordFlags + bit;
    }
  }

  int64_t count;  ///< Of the words.
  const uint32_t* words;
  const int64_t* before;
  bool by_bits;
  int64_t* positions;
};

}  // namespace sheaf::detail

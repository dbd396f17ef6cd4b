#pragma once

#include <atomic>
#include <concepts>

#include "sheaf/core/kernel/arithmetic.h"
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
/// `firsts` has an entry for each row of the table, and need not be initialised.
struct FirstsKernel {
  enum class Phase { Clear, Lower, Read };

  SHEAF_SHARED void operator()(int64_t i) const {
    int32_t& first = firsts[rows[i]];
    const auto position = static_cast<int32_t>(i);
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
    if (phase == Phase::Read) keys[i] = first;
  }

  template <std::invocable<int64_t, FirstsKernel> Loop>
  void operator()(const Loop& loop) const {
    for (const Phase next : {Phase::Clear, Phase::Lower, Phase::Read})
      loop(count, FirstsKernel{count, rows, firsts, keys, next});
  }

  int64_t count;
  const int64_t* rows;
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
      if (keys[i] != i) return;
      T& to = table[element + (rows[i] - i) * width.divisor()];
      to = T(Widened<T>(to) + Widened<T>(sums[element]));
    }
    const int64_t* rows;
    const int32_t* keys;
    Divider width;
    const T* sums;
    T* table;
  };

  void operator()(const auto& loop) const {
    VisitAmong<float, double, Float16, BFloat16>(dtype, [&]<class T>(T) {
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

}  // namespace sheaf::detail

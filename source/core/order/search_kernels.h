// Binary searches in sorted numbers, among which NaN comes last.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// The first i in [low, high) for which `is_before(i)` is false, or else `high`.
template <class Predicate>
SHEAF_SHARED int64_t Boundary(int64_t low, int64_t high, const Predicate& is_before) {
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

struct SearchKernel {
  /// An item searches for several values in step, so that their loads overlap. They are adjacent on
  /// a CPU, and on a GPU they lie apart, so that those of neighbouring threads are adjacent.
  template <class T, bool kLieApart>
  struct Body {
    static constexpr int kBatch = kLieApart ? 2 : 16;

    SHEAF_SHARED int64_t ValueOf(int64_t item, int k) const {
      return Least(kLieApart ? item + k * CeilDiv(count, kBatch) : item * kBatch + k, count - 1);
    }

    SHEAF_SHARED bool IsBefore(T element, T value) const {
      // NOLINTBEGIN(misc-redundant-expression): tests for NaN.
      if (right) return (element <= value) | (value != value);
      return (element < value) | ((value != value) & (element == element));
      // NOLINTEND(misc-redundant-expression)
    }

    SHEAF_SHARED void operator()(int64_t item) const {
      T sought[kBatch];
      int64_t places[kBatch] = {};
      for (int k = 0; k < kBatch; ++k) sought[k] = values[ValueOf(item, k)];
      for (int64_t left = length; left > 0; left /= 2) {
        const int64_t step = left - left / 2;
        for (int k = 0; k < kBatch; ++k)
          places[k] += step & -int64_t{IsBefore(sorted[places[k] + step - 1], sought[k])};
      }
      for (int k = 0; k < kBatch; ++k) out[ValueOf(item, k)] = places[k];
    }

    const T *sorted, *values;
    int64_t length, count;
    bool right;
    int64_t* out;
  };

  template <bool kLieApart>
  void Run(const auto& loop) const {
    VisitNumeric(dtype, [&]<class T>(T) {
      constexpr int kBatch = Body<T, kLieApart>::kBatch;
      loop(CeilDiv(count, kBatch),
           Body<T, kLieApart>{static_cast<const T*>(sorted), static_cast<const T*>(values), length,
                              count, right, out},
           kBatch * BitsFor(length));
    });
  }
  void operator()(const auto& loop) const { is_cuda ? Run<true>(loop) : Run<false>(loop); }

  DataType dtype;
  const void *sorted, *values;
  int64_t length, count;
  bool right, is_cuda;
  int64_t* out;
};

/// Finds each query's range among rows that are sorted by key and then by time.
struct TimeWindowsKernel {
  struct Arguments {
    int64_t distinct;
    const int64_t *keys, *at_keys;
    const int64_t* bags;  ///< Where each query's key is among the distinct ones, or would be.
    const int64_t* offsets;
    bool has_span;
    Number span;
    int64_t *begins, *ends;
  };

  template <class T>
  struct Body {
    SHEAF_SHARED bool IsTooOld(T time, T now) const {
      if constexpr (std::is_integral_v<T>) {
        return static_cast<uint64_t>(now) - static_cast<uint64_t>(time) >
               static_cast<uint64_t>(all.span.whole);
      } else {
        return time < now - all.span.real;
      }
    }

    SHEAF_SHARED void operator()(int64_t query) const {
      const int64_t bag = all.bags[query];
      const bool is_known = bag < all.distinct && all.keys[bag] == all.at_keys[query];
      const int64_t first = is_known ? all.offsets[bag] : 0;
      const T now = at_times[query];
      const int64_t end = Boundary(first, is_known ? all.offsets[bag + 1] : 0,
                                   [&](int64_t i) { return times[i] < now; });
      all.ends[query] = end;
      all.begins[query] = Boundary(first, all.has_span ? end : first,
                                   [&](int64_t i) { return IsTooOld(times[i], now); });
    }

    Arguments all;
    const T *times, *at_times;
  };

  void operator()(const auto& loop) const {
    VisitNumeric(dtype, [&]<class T>(T) {
      loop(queries,
           Body<T>{arguments, static_cast<const T*>(times), static_cast<const T*>(at_times)}, 32);
    });
  }

  Arguments arguments;
  DataType dtype;
  int64_t queries;
  const void *times, *at_times;
};

}  // namespace sheaf::detail

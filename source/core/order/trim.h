#pragma once

#include "sheaf/core/order/kernels.h"

namespace sheaf::detail {

/// Turns what is left out, which is sorted last, into padding in the indices of TopK. The last
/// integer in order ties with it, so those are sought again.
struct TrimKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t cell) const {
      const int64_t bag = cell / inner;
      const int64_t column = cell - bag * layout.inner;
      const int64_t begin = layout.Begin(bag);
      const auto value = [&](int64_t row) { return Widened<T>(x[row * layout.inner + column]); };
      const auto keeps = [&](int64_t row) { return omission.Keeps(value(row), bag, row, column); };
      const auto ties = [&](int64_t row) { return kTies && value(row) == Widened<T>(last); };
      int64_t* at = indices + bag * top * layout.inner + column;
      const int64_t* const end = at + top * layout.inner;
      for (; at < end && *at >= 0; at += layout.inner) {
        const int64_t row = *at + (layout.offsets ? 0 : begin);
        if (!keeps(row) || ties(row)) break;
      }
      for (int64_t m = begin; kTies && at < end && m < layout.Begin(bag + 1); ++m) {
        if (!ties(layout.RowOf(m)) || !keeps(layout.RowOf(m))) continue;
        *at = layout.IndexOf(begin, m - begin);
        at += layout.inner;
      }
      for (; at < end; at += layout.inner) *at = -1;
    }

    static constexpr bool kTies = std::is_integral_v<T> && sizeof(T) > 1;

    Layout layout;
    Omission omission;
    Divider inner;
    int64_t top;
    const T* x;
    T last;
    int64_t* indices;
  };

  void operator()(const auto& loop) const {
    const Layout& layout = sort.slices.layout;
    VisitType(dtype, [&]<class T>(T) {
      loop(layout.bags * layout.inner,
           Body<T>{layout, omission, Divider(layout.inner), sort.top, static_cast<const T*>(x),
                   last.As<T>(), sort.indices},
           sort.top);
    });
  }

  SortKernel sort;
  Omission omission;
  DataType dtype;
  const void* x;
  Number last;
};

}  // namespace sheaf::detail

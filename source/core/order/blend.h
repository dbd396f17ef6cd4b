#pragma once

#include <limits>

#include "sheaf/core/order/kernels.h"

namespace sheaf::detail {

/// Forward, one quantile of each slice from its Neighbours. Backward, each neighbour's share of the
/// quantile's gradient is added to its element; or with `rows`, the shares are written to
/// `elements` and their rows to that, both as `[2, slices]`.
struct BlendKernel {
  struct Arguments {
    Layout layout;
    QuantileMethod method;
    double q;
    const Neighbours* neighbours;
    void* elements;
    void* quantiles;
    bool backward;
    int64_t* rows = nullptr;
  };

  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t cell) const {
      T& quantile = static_cast<T*>(kernel.quantiles)[cell];
      const auto [lower, upper] = kernel.neighbours[cell];
      if (kernel.rows) return WriteShares(cell, quantile);
      if (lower < 0) {
        if (!kernel.backward) quantile = lower == Neighbours::kEmpty ? empty : not_a_number;
        return;
      }
      const Layout& layout = kernel.layout;
      const int64_t bag = cell / inner;
      const int64_t begin = layout.Begin(bag);
      T* const column = static_cast<T*>(kernel.elements) + (cell - bag * layout.inner);
      T& a = column[layout.RowOf(begin + lower) * layout.inner];
      T& b = column[layout.RowOf(begin + upper) * layout.inner];
      if (lower == upper) {
        kernel.backward ? a += quantile : quantile = a;
        return;
      }
      const double share = RankOf(kernel.method, kernel.q, layout.Begin(bag + 1) - begin).fraction;
      if (kernel.backward) {
        a += static_cast<T>((1 - share) * static_cast<double>(quantile));
        b += static_cast<T>(share * static_cast<double>(quantile));
      } else {
        // Not a + share * (b - a), which overflows, and turns an infinity into NaN.
        quantile = a == b ? a
                          : static_cast<T>((1 - share) * static_cast<double>(a) +
                                           share * static_cast<double>(b));
      }
    }

    SHEAF_SHARED void WriteShares(int64_t cell, T grad) const {
      const Layout& layout = kernel.layout;
      const auto [lower, upper] = kernel.neighbours[cell];
      const int64_t begin = layout.Begin(cell / inner);
      const int64_t length = layout.Begin(cell / inner + 1) - begin;
      const double share = lower == upper ? 0 : RankOf(kernel.method, kernel.q, length).fraction;
      const int64_t second = cell + layout.bags * layout.inner;
      static_cast<T*>(kernel.elements)[cell] =
          static_cast<T>((1 - share) * static_cast<double>(grad));
      static_cast<T*>(kernel.elements)[second] = static_cast<T>(share * static_cast<double>(grad));
      kernel.rows[cell] = lower < 0 ? -1 : layout.RowOf(begin + lower);
      kernel.rows[second] = lower == upper ? -1 : layout.RowOf(begin + upper);
    }

    Arguments kernel;
    Divider inner;
    T empty, not_a_number;
  };

  void operator()(const auto& loop) const {
    const Layout& layout = arguments.layout;
    VisitNumeric(dtype, [&]<class T>(T) {
      loop(layout.bags * layout.inner, Body<T>{arguments, Divider(layout.inner), empty.As<T>(),
                                               std::numeric_limits<T>::quiet_NaN()});
    });
  }

  Arguments arguments;
  DataType dtype;
  Number empty = {};
};

}  // namespace sheaf::detail

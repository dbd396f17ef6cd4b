#pragma once

#include <limits>

#include "sheaf/core/order/kernels.h"

namespace sheaf::detail {

/// Forward, one quantile of each slice from its Neighbours. Backward, each neighbour's share of the
/// quantile's gradient is added to its element; or with `rows`, the shares are written to
/// `elements` and their rows to that, both as `[2, slices]`. With `slopes`, it writes how each
/// quantile changes with its q.
struct BlendKernel {
  struct Arguments {
    Layout layout;
    QuantileRequest wanted;
    const Neighbours* neighbours;
    void* elements;
    void* quantiles;
    bool backward;
    int64_t* rows = nullptr;
    double* slopes = nullptr;
    Omission omission = {};
  };

  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t cell) const {
      T& quantile = static_cast<T*>(kernel.quantiles)[cell];
      const auto [lower, upper] = NeighboursOf(cell);
      if (kernel.slopes) kernel.slopes[cell] = 0;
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
        // The lowest integer ties with what is left out.
        if (std::is_integral_v<T> &&
            !kernel.omission.Keeps(a, bag, layout.RowOf(begin + lower), cell - bag * layout.inner))
          quantile = lowest;
        return;
      }
      const double share = ShareOf(cell);
      const QuantileMethod method = kernel.wanted.method;
      if (kernel.slopes && method != QuantileMethod::Midpoint && a != b) {
        const int64_t gaps = CountOf(cell) + (method == QuantileMethod::Weibull ? 1 : -1);
        kernel.slopes[cell] =
            (static_cast<double>(b) - static_cast<double>(a)) * static_cast<double>(gaps);
      }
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

    SHEAF_SHARED int64_t CountOf(int64_t cell) const {
      const int64_t bag = cell / inner;
      return kernel.wanted.KeptOf(cell, kernel.layout.Begin(bag + 1) - kernel.layout.Begin(bag));
    }
    SHEAF_SHARED double ShareOf(int64_t cell) const {
      return RankOf(kernel.wanted.method, kernel.wanted.QOf(cell), CountOf(cell)).fraction;
    }
    SHEAF_SHARED Neighbours NeighboursOf(int64_t cell) const {
      const bool keeps_none = kernel.wanted.KeptOf(cell, 1) == 0;
      return keeps_none ? Neighbours{Neighbours::kEmpty, Neighbours::kEmpty}
                        : kernel.neighbours[cell];
    }

    SHEAF_SHARED void WriteShares(int64_t cell, T grad) const {
      const Layout& layout = kernel.layout;
      const auto [lower, upper] = NeighboursOf(cell);
      const int64_t begin = layout.Begin(cell / inner);
      const double share = lower == upper ? 0 : ShareOf(cell);
      const int64_t second = cell + layout.bags * layout.inner;
      static_cast<T*>(kernel.elements)[cell] =
          static_cast<T>((1 - share) * static_cast<double>(grad));
      static_cast<T*>(kernel.elements)[second] = static_cast<T>(share * static_cast<double>(grad));
      kernel.rows[cell] = lower < 0 ? -1 : layout.RowOf(begin + lower);
      kernel.rows[second] = lower == upper ? -1 : layout.RowOf(begin + upper);
    }

    Arguments kernel;
    Divider inner;
    T empty, not_a_number, lowest;
  };

  void operator()(const auto& loop) const {
    const Layout& layout = arguments.layout;
    VisitNumeric(dtype, [&]<class T>(T) {
      loop(layout.bags * layout.inner,
           Body<T>{arguments, Divider(layout.inner), empty.As<T>(),
                   std::numeric_limits<T>::quiet_NaN(), std::numeric_limits<T>::lowest()});
    });
  }

  Arguments arguments;
  DataType dtype;
  Number empty = {};
};

}  // namespace sheaf::detail

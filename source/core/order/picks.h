// Kernels that fetch the elements that an order statistic found, and that send their gradients
// back. Each is written once for both devices.
#pragma once

#include <limits>

#include "sheaf/core/order/kernels.h"

namespace sheaf::detail {

/// For indices of shape `[bags, picks, inner]`, no two of which name the same element. Forward,
/// picked[i] is the element that index i names, or `padding` for -1; backward it goes the other
/// way.
struct PickKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const int64_t index = indices[i];
      const int64_t at =
          (i / per_bag * length + index) * inner.divisor() + (i - i / inner * inner.divisor());
      if (!backward) {
        picked[i] = index < 0 ? padding : elements[at];
      } else if (index >= 0) {
        elements[at] = picked[i];
      }
    }
    T* elements;
    T* picked;
    const int64_t* indices;
    int64_t length;  ///< Of a dense bag, from whose start indices count; otherwise 0.
    Divider inner, per_bag;
    T padding;
    bool backward;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) {
      loop(count,
           Body<T>{static_cast<T*>(elements), static_cast<T*>(picked), indices,
                   layout.offsets ? 0 : layout.longest, Divider(layout.inner),
                   Divider(count / Greatest<int64_t>(layout.bags, 1)), padding.As<T>(), backward});
    });
  }

  Layout layout;
  DataType dtype;
  void* elements;
  void* picked;
  const int64_t* indices;
  int64_t count;
  Number padding = {};
  bool backward = false;
};

/// Forward, one quantile of each slice from its Neighbours. Backward, each neighbour's share of the
/// quantile's gradient is added to its element.
struct BlendKernel {
  struct Arguments {
    Layout layout;
    QuantileMethod method;
    double q;
    const Neighbours* neighbours;
    void* elements;
    void* quantiles;
    bool backward;
  };

  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t cell) const {
      T& quantile = static_cast<T*>(kernel.quantiles)[cell];
      const auto [lower, upper] = kernel.neighbours[cell];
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

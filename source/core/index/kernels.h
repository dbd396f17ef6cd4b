#pragma once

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
                   layout.offsets ? 0 : layout.longest, Divider(layout.inner),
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

}  // namespace sheaf::detail

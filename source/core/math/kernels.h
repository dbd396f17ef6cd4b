#pragma once

#include <cmath>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// No vector instruction divides integers, so this is a loop and not a Formula.
struct FloorDivideKernel {
  template <class T>
  struct Body {
    static SHEAF_SHARED T Of(T a, T b) {
      if constexpr (std::is_integral_v<T>) {
        // Either divisor could trap.
        if (b == 0 || b == -1) return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) * b);
        return a / b - ((a % b != 0) & ((a < 0) != (b < 0)));
      } else {
        if (b == 0) return a / b;
        // The rounded quotient can be a whole number that the exact one is just short of.
        const T rest = std::fmod(a, b);
        const T whole = std::rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
        return whole == 0 ? std::copysign(T{0}, a / b) : whole;
      }
    }
    SHEAF_SHARED void operator()(int64_t i) const { out[i] = Of(a[i], b[i * b_stride]); }

    const T *a, *b;
    int64_t b_stride;
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitNumeric(dtype, [&]<class T>(T) {
      loop(count,
           Body<T>{static_cast<const T*>(a), static_cast<const T*>(b), b_stride,
                   static_cast<T*>(out)},
           4);
    });
  }

  DataType dtype;
  int64_t count;
  const void *a, *b;
  int64_t b_stride;  ///< 0 or 1.
  void* out;
};

}  // namespace sheaf::detail

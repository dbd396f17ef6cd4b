#pragma once

#include <cmath>

#include "sheaf/tensor/shared.h"

namespace sheaf::detail {

/// A sum of products of two `T`, in which nothing overflows unless the total does.
template <class T>
class WideSum {
 public:
  SHEAF_SHARED void Add(double a, double b) {
    const bool is_finite = fabs(a) < HUGE_VAL && fabs(b) < HUGE_VAL;
    sum_ += is_finite ? (a * kFactor) * (b * kFactor) : a * b;
  }
  /// If so, no further term can change it.
  SHEAF_SHARED bool is_nan() const { return !(fabs(sum_) <= HUGE_VAL); }
  SHEAF_SHARED T Total(double scale, double bias) const {
    return static_cast<T>((sum_ * scale + bias * kFactor * kFactor) / kFactor / kFactor);
  }

 private:
  static constexpr double kFactor = sizeof(T) == 4 ? 1 : 0x1p-540;

  double sum_ = 0;
};

}  // namespace sheaf::detail

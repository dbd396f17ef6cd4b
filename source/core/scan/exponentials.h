// The running logarithm of a sum of exponentials is a running sum of numbers whose exponents are
// kept apart. So is its gradient, in the other direction.
#pragma once

#include <cmath>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// The number `factor * exp(peak)`, which is 0 if the factor is.
template <class T>
struct Exponential {
  template <class U>
  SHEAF_SHARED explicit operator Exponential<U>() const {
    return {static_cast<U>(peak), static_cast<U>(factor)};
  }

  SHEAF_SHARED Exponential operator+(const Exponential& b) const {
    if (factor == 0 || b.factor == 0) return factor == 0 ? b : *this;
    const T decay = peak == b.peak ? 1 : exp(-fabs(peak - b.peak));
    return peak < b.peak ? Exponential{b.peak, b.factor + factor * decay}
                         : Exponential{peak, factor + b.factor * decay};
  }

  T peak, factor;
};

/// The steps before and after each of the two scans.
struct ExponentialsKernel {
  enum class Phase {
    Raise,   ///< From x to its exponential.
    Lower,   ///< From a sum to its logarithm.
    Divide,  ///< From the result's gradient and its sum to their quotient.
    Weigh    ///< From x and the sum of the quotients to its gradient.
  };

  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      constexpr T kInfinity = HUGE_VAL;
      if (phase == Phase::Raise) {
        const T x = numbers[i];
        out[i] = {x, x == -kInfinity ? 0 : std::isnan(x) ? x : 1};
        return;
      }
      const auto [peak, factor] = sums[i];
      if (phase == Phase::Divide) {
        const bool is_flat = factor == 0 || (peak == kInfinity && !std::isnan(factor));
        out[i] = {-peak, is_flat ? 0 : numbers[i] / factor};
      } else if (phase == Phase::Lower) {
        results[i] = factor == 0 ? -kInfinity : peak + std::log(factor);
      } else {
        results[i] = factor == 0 ? 0 : std::exp(numbers[i] + peak) * factor;
      }
    }
    Phase phase;
    const T* numbers;
    const Exponential<T>* sums;
    Exponential<T>* out;  ///< The same memory as
    T* results;           ///< this.
  };

  void operator()(const auto& loop) const {
    constexpr int64_t kCost = 8;
    VisitFloat(dtype, [&]<class T>(T) {
      loop(count,
           Body<T>{phase, static_cast<const T*>(numbers), static_cast<const Exponential<T>*>(sums),
                   static_cast<Exponential<T>*>(out), static_cast<T*>(out)},
           kCost);
    });
  }

  Phase phase;
  DataType dtype;
  int64_t count;
  const void* numbers;
  const void* sums;
  void* out;
};

}  // namespace sheaf::detail

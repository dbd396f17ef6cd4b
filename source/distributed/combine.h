#pragma once

#include <cmath>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// The Sum, Max or Min of each column of `[ranks, count]`. Unlike a fold, it goes strictly in the
/// order of the ranks, so a result does not depend on how the elements were dealt out. Floats are
/// added in Float64 and rounded once.
struct CombineKernel {
  template <class T>
  struct Extreme {
    SHEAF_SHARED void operator()(int64_t i) const {
      T best = terms[i];
      for (int64_t rank = 1; rank < ranks; ++rank) {
        const T term = terms[rank * count + i];
        const auto a = static_cast<Widened<T>>(best), b = static_cast<Widened<T>>(term);
        const bool is_number = a == a;  // NOLINT(misc-redundant-expression): false for NaN.
        if (is_number && !(smallest ? a <= b : a >= b)) best = term;
      }
      results[i] = best;
    }

    int64_t ranks, count;
    const T* terms;
    bool smallest;
    T* results;
  };

  template <class T>
  struct Sum {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

    SHEAF_SHARED Total TotalOf(int64_t i, Total scale) const {
      Total total = -Total{0};
      for (int64_t rank = 0; rank < ranks; ++rank) {
        const auto term = static_cast<Total>(static_cast<Widened<T>>(terms[rank * count + i]));
        total += term * (factors ? static_cast<Total>(factors[rank]) * scale : scale);
      }
      return total;
    }

    SHEAF_SHARED void operator()(int64_t i) const {
      Total total = TotalOf(i, 1);
      if constexpr (std::is_same_v<T, double>) {
        if (!(fabs(total) < HUGE_VAL)) total = TotalOf(i, kShrink) / kShrink;
      }
      results[i] = static_cast<T>(total);
    }

    int64_t ranks, count;
    const T* terms;
    const double* factors;
    T* results;
  };

  void operator()(const auto& loop) const {
    VisitType(dtype, [&]<class T>(T) {
      const auto* const from = static_cast<const T*>(terms);
      T* const to = static_cast<T*>(results);
      if (reduction == Reduction::Sum)
        return loop(count, Sum<T>{ranks, count, from, factors, to}, ranks);
      loop(count, Extreme<T>{ranks, count, from, reduction == Reduction::Min, to}, ranks);
    });
  }

  DataType dtype;
  Reduction reduction;
  int64_t ranks, count;
  const void* terms;
  const double* factors;  ///< One for each rank, or null.
  void* results;
};

}  // namespace sheaf::detail

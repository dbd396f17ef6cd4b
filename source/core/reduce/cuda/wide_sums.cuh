// A partial sum or a product can overflow where the total fits. A CPU then adds that slice up
// again. A GPU could not without waiting, but has arithmetic to spare, so it keeps a second sum of
// shrunk terms throughout. Terms that shrink to nothing are far below the rounding of one that
// overflowed.
#pragma once

#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/reduce/kernels.h"

namespace sheaf::detail::cuda {

#include "sheaf/core/reduce/reducers.inc"

/// The fold that runs for `kFold`. Sums of Float16 are in float, and so cannot overflow.
template <Fold kFold, class Stored>
inline constexpr Fold kWidened =
    std::is_integral_v<Stored> || std::is_same_v<Stored, Float16> ? kFold
    : kFold == Fold::Sum                                          ? Fold::WideSum
    : kFold == Fold::Dot                                          ? Fold::WideDot
                                                                  : kFold;

/// {sum, shrunk sum}
template <class V>
struct Reducer<Fold::WideSum, V> : Reducer<Fold::Mean, V> {
  SHEAF_LANES V Finish(const Fields<V, 2>& s, V /*n*/) const {
    return IsFinite(s.field[0]) ? s.field[0] : s.field[1] * V(1 / kShrink);
  }
};

/// {sum, sum with both factors shrunk}
template <class V>
struct Reducer<Fold::WideDot, V> : Sums<V, 2> {
  using State = Fields<V, 2>;
  static constexpr V kFactor = sizeof(V) == 4 ? 0x1p-84 : 0x1p-540;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    // The product is rounded before it is added, so that equal and opposite ones cancel.
    const V a = x.value * kFactor, b = x.weight * kFactor;
    const V shrunk = sizeof(V) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b);
    return {s.field[0] + x.value * x.weight, s.field[1] + shrunk};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    // An infinity times a factor that has shrunk to 0 is NaN.
    const bool is_right = IsFinite(s.field[0]) || !IsNumber(s.field[1]);
    return is_right ? s.field[0] : s.field[1] * (1 / kFactor) * (1 / kFactor);
  }
};

}  // namespace sheaf::detail::cuda

// Reducers whose states stay in range. A thread folds its piece again with one of these if the
// quick reducer's state is not sound. Pieces are always joined with them, each state taken `From`
// the quick one.
#pragma once

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"

namespace sheaf::detail::cuda {

#include "sheaf/core/fold/reducers.inc"
// This needs those.
#include "sheaf/core/fold/omitting.inc"

/// The wide fold for `kFold`. Sums of Float16 are in float, and so cannot overflow.
template <Fold kFold, class Stored>
inline constexpr Fold kWidened = kIsWhole<Stored> || std::is_same_v<Stored, Float16> ? kFold
                                 : kFold == Fold::Sum                                ? Fold::WideSum
                                 : kFold == Fold::Dot                                ? Fold::WideDot
                                 : kFold == Fold::Moments ? Fold::WideMoments
                                                          : kFold;

/// {sum, shrunk sum}. Terms that shrink to nothing are far below the rounding of one that
/// overflowed.
template <class V>
struct Reducer<Fold::WideSum, V> : Reducer<Fold::Mean, V> {
  using State = Fields<V, 2>;

  static SHEAF_LANES State From(const Fields<V, 1>& s) {
    return {s.field[0], s.field[0] * V(kShrink)};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return IsFinite(s.field[0]) ? s.field[0] : s.field[1] * V(1 / kShrink);
  }
};

/// {sum, sum with both factors shrunk}
template <class V>
struct Reducer<Fold::WideDot, V> : Sums<V, 2> {
  using State = Fields<V, 2>;
  static constexpr V kFactor = sizeof(V) == 4 ? 0x1p-84 : 0x1p-540;

  static SHEAF_LANES State From(const Fields<V, 1>& s) {
    return {s.field[0], s.field[0] * kFactor * kFactor};
  }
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

/// {scale, count, pivot, mean, squares}: the Moments of the scaled values.
template <class V>
struct Reducer<Fold::WideMoments, V> : Reducer<Fold::Moments, V> {
  using Quick = Reducer<Fold::Moments, V>;
  using State = Fields<V, 5>;

  static SHEAF_LANES State From(State s) {
    if (s.field[1] == 0) return Start();
    return Rescaled(WithScale(s, 1),
                    ScaleFor(Larger(Abs(s.field[2]), Sqrt(s.field[4])), Tiny<V>()));
  }
  static SHEAF_LANES State Start() { return {Infinity<V>(), 0, 0, 0, 0}; }
  SHEAF_LANES State Add(State s, const Item<V>& x) const {
    if (!HasRoom(x.value, s.field[0])) s = Rescaled(s, ScaleFor(x.value, Tiny<V>()));
    return WithScale(Quick::Add(s, {x.value * s.field[0], 0, 0}), s.field[0]);
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V scale = Least(a.field[0], b.field[0]);
    return WithScale(Quick::Merge(Rescaled(a, scale), Rescaled(b, scale)), scale);
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const V unit = Inverse(s.field[0]);
    return Quick::Finish(s, n) * (this->root ? 1 : unit) * unit;
  }

  static SHEAF_LANES State WithScale(State s, V scale) {
    s.field[0] = scale;
    return s;
  }
  static SHEAF_LANES State Rescaled(const State& s, V scale) {
    const auto& [old, count, pivot, mean, squares] = s.field;
    const V ratio = old == scale ? 1 : Inverse(old) * scale;
    return {scale, count, pivot * ratio, mean * ratio, squares * ratio * ratio};
  }
};

}  // namespace sheaf::detail::cuda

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

/// Terms that shrink to nothing are far below the rounding of one that
/// overflowed.
template <class V>
struct Reducer<Fold::WideSum, V> : Reducer<Fold::Mean, V> {
  using F = WideSumFields;
  using State = Fields<V, F::kFields>;

  static SHEAF_LANES State From(const Fields<V, 1>& s) {
    return {s.field[F::kSum], s.field[F::kSum] * V(kShrink)};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return IsFinite(s.field[F::kSum]) ? s.field[F::kSum] : s.field[F::kShrunk] * V(1 / kShrink);
  }
};

/// In the second sum, both factors are shrunk.
template <class V>
struct Reducer<Fold::WideDot, V> : Sums<V, 2>, WideSumFields {
  using State = Fields<V, kFields>;
  static constexpr V kFactor = sizeof(V) == 4 ? 0x1p-84 : 0x1p-540;

  static SHEAF_LANES State From(const Fields<V, 1>& s) {
    return {s.field[kSum], s.field[kSum] * kFactor * kFactor};
  }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    // The product is rounded before it is added, so that equal and opposite ones cancel.
    const V a = x.value * kFactor, b = x.weight * kFactor;
    const V shrunk = sizeof(V) == 4 ? __fmul_rn(a, b) : __dmul_rn(a, b);
    return {s.field[kSum] + x.value * x.weight, s.field[kShrunk] + shrunk};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    // An infinity times a factor that has shrunk to 0 is NaN.
    const bool is_right = IsFinite(s.field[kSum]) || !IsNumber(s.field[kShrunk]);
    return is_right ? s.field[kSum] : s.field[kShrunk] * (1 / kFactor) * (1 / kFactor);
  }
};

/// The Moments of the scaled values.
template <class V>
struct Reducer<Fold::WideMoments, V> : Reducer<Fold::Moments, V> {
  using Quick = Reducer<Fold::Moments, V>;
  using F = MomentFields;
  using State = Fields<V, F::kFields>;

  static SHEAF_LANES State From(State s) {
    if (s.field[F::kCount] == 0) return Start();
    return Rescaled(
        WithScale(s, 1),
        ScaleFor(Larger(Abs(s.field[F::kPivot]), Sqrt(s.field[F::kSquares])), Tiny<V>()));
  }
  static SHEAF_LANES State Start() { return {Infinity<V>(), 0, 0, 0, 0}; }
  SHEAF_LANES State Add(State s, const Item<V>& x) const {
    if (!HasRoom(x.value, s.field[F::kScale])) s = Rescaled(s, ScaleFor(x.value, Tiny<V>()));
    return WithScale(Quick::Add(s, {x.value * s.field[F::kScale], 0, 0}), s.field[F::kScale]);
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V scale = Least(a.field[F::kScale], b.field[F::kScale]);
    return WithScale(Quick::Merge(Rescaled(a, scale), Rescaled(b, scale)), scale);
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const V unit = Inverse(s.field[F::kScale]);
    return Quick::Finish(s, n) * (this->root ? 1 : unit) * unit;
  }

  static SHEAF_LANES State WithScale(State s, V scale) {
    s.field[F::kScale] = scale;
    return s;
  }
  static SHEAF_LANES State Rescaled(const State& s, V scale) {
    const auto& [old, count, pivot, mean, squares] = s.field;
    const V ratio = old == scale ? 1 : Inverse(old) * scale;
    return {scale, count, pivot * ratio, mean * ratio, squares * ratio * ratio};
  }
};

}  // namespace sheaf::detail::cuda

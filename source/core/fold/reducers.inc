// Each Fold as a reducer: Start, Add, Merge and Finish. This is included inside the namespace of
// each CPU target and of the GPU, where V is that target's lanes. Merge must not mind the order of
// its arguments beyond rounding, and must leave a state alone when the other is Start().
//
// A reducer with IsSound is quick, but can overflow or underflow where its result would not. What
// it finds unsound is folded again: by cpu/refold.cpp, or with a reducer of cuda/wide.cuh.

#include "sheaf/core/kernel/scaled.inc"

template <class V, int kFields>
struct Fields {
  V field[kFields];
};

template <class V>
struct Item {
  V value, weight, position;
};

template <Fold kFold, class V>
struct Reducer;

/// For reducers whose fields are all sums.
template <class V, int kFields>
struct Sums : Settings<V> {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const {
    State s;
    for (int i = 0; i < kFields; ++i) s.field[i] = 0;
    return s;
  }
  SHEAF_LANES State Merge(State a, const State& b) const {
    for (int i = 0; i < kFields; ++i) a.field[i] = a.field[i] + b.field[i];
    return a;
  }
};

template <class V>
struct Reducer<Fold::Sum, V> : Sums<V, 1>, SumFields {
  using State = Fields<V, 1>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return {s.field[kSum] + x.value};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const { return s.field[kSum]; }
  SHEAF_LANES auto IsSound(const State& s) const requires Real<V> {
    return IsFinite(s.field[kSum]);
  }
};

template <class V>
struct Reducer<Fold::Dot, V> : Reducer<Fold::Sum, V> {
  using State = Fields<V, 1>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return {s.field[SumFields::kSum] + x.value * x.weight};
  }
};

template <class V>
struct Reducer<Fold::Mean, V> : Sums<V, 2>, WideSumFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return {s.field[kSum] + x.value, s.field[kShrunk] + x.value * V(kShrink)};
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const auto& [sum, shrunk] = s.field;
    return Select(IsFinite(sum), sum, shrunk) / Select(IsFinite(sum), n, n * V(kShrink));
  }
};

/// Some states hold their numbers times a scale, a power of two that is infinite at the start. It
/// falls whenever a number would come out above kHeadroom, so that squares and products neither
/// overflow nor underflow. Scaling is exact, so the result does not depend on when that happens.
inline constexpr double kHeadroom = 0x1p20;

template <class V>
SHEAF_LANES auto HasRoom(V x, V scale) {
  return Abs(x * scale) <= V(kHeadroom);
}

/// The scale is that of the weights. Of the two sums, one is scaled up and one down.
template <class V>
struct Reducer<Fold::WeightedMean, V> : Settings<V>, WeightedMeanFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {Infinity<V>(), V(0), V(0), V(0)}; }
  SHEAF_LANES State Add(State s, const Item<V>& x) const {
    const auto fits = HasRoom(x.weight, s.field[kScale]);
    if (!All(fits)) s = Rescaled(s, Select(fits, s.field[kScale], ScaleFor(x.weight, this->tiny)));
    const auto& [scale, total, grown, shrunk] = s.field;
    const V weight = x.weight * scale;
    return {scale, total + weight, grown + x.value * (weight * V(1 / kShrink)),
            shrunk + x.value * (weight * V(kShrink))};
  }
  SHEAF_LANES State Merge(State a, State b) const {
    const V scale = Select(a.field[kScale] < b.field[kScale], a.field[kScale], b.field[kScale]);
    a = Rescaled(a, scale);
    b = Rescaled(b, scale);
    return {scale, a.field[kTotal] + b.field[kTotal], a.field[kGrown] + b.field[kGrown],
            a.field[kShrunk] + b.field[kShrunk]};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    const auto& [scale, total, grown, shrunk] = s.field;
    const auto by_total = this->divisor == 0;
    const V by = Select(by_total, total, this->divisor);
    const V quotient = grown / by;
    const V mean = Select(IsFinite(quotient), quotient * V(kShrink), shrunk / by * V(1 / kShrink)) *
                   Select(by_total, 1, Inverse(scale));
    return Select(by_total && total == 0, this->empty, mean);
  }

  static SHEAF_LANES State Rescaled(const State& s, V scale) {
    const V ratio = Select(s.field[kScale] == scale, 1, Inverse(s.field[kScale]) * scale);
    return {scale, s.field[kTotal] * ratio, s.field[kGrown] * ratio, s.field[kShrunk] * ratio};
  }
};

/// Whether `a` is greater than `b`, where NaN is greater than every number.
template <class V>
SHEAF_LANES auto Beats(V a, V b) {
  return !(a <= b) && IsNumber(b);
}

/// The minimum is the maximum with the order reversed.
template <class V>
struct Reducer<Fold::Extreme, V> : Settings<V>, ExtremeFields {
  using State = Fields<V, 1>;

  SHEAF_LANES State Start() const { return {Lowest<V>()}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {FlipBits(x.value, this->flip)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    return {Larger(a.field[kPeak], b.field[kPeak])};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return FlipBits(s.field[kPeak], this->flip);
  }
};

/// If nothing beats the start, all the values are the lowest and 0 is the first.
template <class V>
struct Reducer<Fold::ArgExtreme, V> : Settings<V>, ExtremeFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {Lowest<V>(), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    const auto& [peak, position] = s.field;
    const V value = FlipBits(x.value, this->flip);
    const auto wins = Beats(value, peak);
    return {Select(wins, value, peak), Select(wins, x.position, position)};
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const auto wins =
        Beats(b.field[kPeak], a.field[kPeak]) ||
        (b.field[kPosition] < a.field[kPosition] && !Beats(a.field[kPeak], b.field[kPeak]));
    return {Select(wins, b.field[kPeak], a.field[kPeak]),
            Select(wins, b.field[kPosition], a.field[kPosition])};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return FlipBits(s.field[kPeak], this->flip);
  }
};

/// Welford's update and Chan's merge. The mean is measured
/// from the pivot, one of the values, so a large common offset costs no digits. `moves` is 0 only
/// if all the values are equal.
template <class V>
struct Reducer<Fold::Moments, V> : Settings<V>, MomentFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {V(0), V(0), V(0), V(0), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    const V pivot = Select(s.field[kCount] == 0, x.value, s.field[kPivot]);
    return Stepped(s, pivot, x.value - pivot, V(1));
  }
  /// `value` is measured from the pivot. If it is the mean, `added` may be 0.
  static SHEAF_LANES State Stepped(const State& s, V pivot, V value, V added) {
    const auto& [moves, count, old_pivot, old_mean, squares] = s.field;
    const V step = value - old_mean;
    const V mean = old_mean + step * Reciprocal(count + 1);
    return {SetBits(moves, step), count + added, pivot, mean, squares + step * (value - mean)};
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const auto& [a_moves, a_count, a_pivot, a_mean, a_squares] = a.field;
    const auto& [b_moves, b_count, b_pivot, b_mean, b_squares] = b.field;
    const V count = a_count + b_count;
    const V pivot = Select(a_count == 0, b_pivot, a_pivot);
    const V step = Select(b_count == 0, 0, (b_pivot - pivot) + (b_mean - a_mean));
    const V shift = step * Select(a_count == 0, 1, b_count * Reciprocal(count));
    return {SetBits(SetBits(a_moves, b_moves), step), count, pivot, a_mean + shift,
            a_squares + b_squares + shift * (step * a_count)};
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const V variance = s.field[kSquares] / Select(n > this->correction, n - this->correction, 0);
    return this->root ? Sqrt(variance) : variance;
  }
  /// The squares have not overflowed, and are far enough from underflowing to be divided by a
  /// count.
  SHEAF_LANES auto IsSound(const State& s) const {
    return s.field[kSquares] < V(0x1p-16) * Inverse(Tiny<V>()) &&
           (s.field[kSquares] > Tiny<V>() * V(0x1p48) || s.field[kMoves] == 0);
  }
};

/// SeveralFields, of floats in doubles, where nothing overflows and plain sums of squares are
/// enough. The minimum is kept negated.
template <class V>
struct Reducer<Fold::Several, V> : Settings<V>, SeveralFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const {
    return {V(0), V(0), V(0), V(0), V(0), Lowest<V>(), V(0), Lowest<V>(), V(0)};
  }
  SHEAF_LANES State Add(State s, const Item<V>& x) const {
    V* const f = s.field;
    f[kPivot] = Select(f[kCount] == 0, x.value, f[kPivot]);
    const V step = x.value - f[kPivot];
    f[kCount] = f[kCount] + 1;
    f[kSteps] = f[kSteps] + step;
    f[kSquares] = f[kSquares] + step * step;
    f[kSum] = f[kSum] + x.value;
    Replace(f + kMax, Beats(x.value, f[kMax]), x.value, x.position);
    Replace(f + kMin, Beats(-x.value, f[kMin]), -x.value, x.position);
    return s;
  }
  SHEAF_LANES State Merge(State a, const State& b) const {
    V* const f = a.field;
    const V* const g = b.field;
    f[kPivot] = Select(f[kCount] == 0, g[kPivot], f[kPivot]);
    const V gap = Select(g[kCount] == 0, 0, g[kPivot] - f[kPivot]);
    const V steps = g[kSteps] + gap * g[kCount];
    f[kCount] = f[kCount] + g[kCount];
    f[kSteps] = f[kSteps] + steps;
    f[kSquares] = f[kSquares] + (g[kSquares] + gap * (g[kSteps] + steps));
    f[kSum] = f[kSum] + g[kSum];
    MergePeaks(f + kMax, g + kMax);
    MergePeaks(f + kMin, g + kMin);
    return a;
  }

  static SHEAF_LANES void Replace(V* peak, auto wins, V value, V position) {
    peak[0] = Select(wins, value, peak[0]);
    peak[1] = Select(wins, position, peak[1]);
  }
  static SHEAF_LANES void MergePeaks(V* a, const V* b) {
    Replace(a, Beats(b[0], a[0]) || (b[1] < a[1] && !Beats(a[0], b[0])), b[0], b[1]);
  }
};

/// Merges two {peak, sum of terms relative to the peak}, where `ratio` is the lower peak's term
/// relative to the higher one.
template <class V>
SHEAF_LANES Fields<V, 2> MergeScaled(const Fields<V, 2>& a, const Fields<V, 2>& b, V ratio) {
  using F = RelativeSumFields;
  const auto rises = b.field[F::kPeak] > a.field[F::kPeak];
  return {Select(rises, b.field[F::kPeak], a.field[F::kPeak]),
          Select(rises, a.field[F::kSum], b.field[F::kSum]) * ratio +
              Select(rises, b.field[F::kSum], a.field[F::kSum])};
}

/// The terms are exp(x - peak).
template <class V>
struct Reducer<Fold::LogSumExp, V> : Settings<V>, RelativeSumFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {Lowest<V>(), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {x.value, V(1)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    return MergeScaled(a, b, RatioOf(a.field[kPeak], b.field[kPeak]));
  }
  static SHEAF_LANES V RatioOf(V a, V b) { return Decay(Abs(Select(a == b, 0, a - b))); }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return s.field[kPeak] + Log(s.field[kSum]);
  }
};

/// The peak is that of |x|, and the terms are (|x| / peak)^p.
template <class V>
struct Reducer<Fold::Norm, V> : Settings<V>, RelativeSumFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {V(0), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {Abs(x.value), V(1)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V left = a.field[kPeak];
    const V right = b.field[kPeak];
    const auto rises = right > left;
    const V lower = Select(rises, left, right);
    const V higher = Select(rises, right, left);
    const V ratio = Select(left == right, 1, lower / higher);
    const V order = this->p;
    return MergeScaled(a, b,
                       All(order == 2)   ? ratio * ratio
                       : All(order == 1) ? ratio
                                         : PowerOfRatio(lower, higher, order));
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    const auto& [peak, sum] = s.field;
    const V order = this->p;
    V norm = peak * (All(order == 2) ? Sqrt(sum) : sum);
    if (!All(order == 2 || order == 1)) {
      // For a small order the root alone can overflow, so it is found as a cube.
      const V part = PowerOfRatio(V(1), sum, V(-1) / (order * 3));
      const V cube = part * part * part;
      norm = Select(IsFinite(cube), peak * cube, peak * part * part * part);
    }
    return Select(IsNumber(sum), Select(peak == 0, 0, norm), sum);
  }
};

/// For floats an Unbounded, so that no partial product overflows.
template <class V>
struct Reducer<Fold::Product, V> : Settings<V>, ProductFields {
  using State = Fields<V, kFields>;

  SHEAF_LANES State Start() const { return {V(1), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    if constexpr (Real<V>) {
      const auto factor = Unbounded<V>::Of(x.value);
      return Merge(s, {factor.mantissa, factor.steps});
    } else {
      return Merge(s, {x.value, V(0)});
    }
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    if constexpr (Real<V>) {
      const auto product = Unbounded<V>{a.field[kMantissa], a.field[kSteps]} *
                           Unbounded<V>{b.field[kMantissa], b.field[kSteps]};
      return {product.mantissa, product.steps};
    } else {
      return {a.field[kMantissa] * b.field[kMantissa], V(0)};
    }
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    if constexpr (Real<V>) {
      return Unbounded<V>{s.field[kMantissa], s.field[kSteps]}.Rounded();
    } else {
      return s.field[kMantissa];
    }
  }
};

// Each Fold as a reducer: Start, Add, Merge and Finish. This is included inside the namespace of
// each CPU target and of the GPU, where V is that target's lanes. Merge must not mind the order of
// its arguments beyond rounding, and must leave a state alone when the other is Start().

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
struct Reducer<Fold::Sum, V> : Sums<V, 1> {
  using State = Fields<V, 1>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const { return {s.field[0] + x.value}; }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const { return s.field[0]; }
};

template <class V>
struct Reducer<Fold::Dot, V> : Reducer<Fold::Sum, V> {
  using State = Fields<V, 1>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return {s.field[0] + x.value * x.weight};
  }
};

/// {sum, shrunk sum}
template <class V>
struct Reducer<Fold::Mean, V> : Sums<V, 2> {
  using State = Fields<V, 2>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return {s.field[0] + x.value, s.field[1] + x.value * V(kShrink)};
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const auto& [sum, shrunk] = s.field;
    const auto fits = Abs(sum) < Infinity<V>();
    return Select(fits, sum, shrunk) / Select(fits, n, n * V(kShrink));
  }
};

/// {total weight, sum, both shrunk}
template <class V>
struct Reducer<Fold::WeightedMean, V> : Sums<V, 4> {
  using State = Fields<V, 4>;

  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    const auto& [total, sum, shrunk_total, shrunk_sum] = s.field;
    const V shrunk = x.weight * V(kShrink);
    return {total + x.weight, sum + x.value * x.weight, shrunk_total + shrunk,
            shrunk_sum + x.value * shrunk};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    const auto& [total, sum, shrunk_total, shrunk_sum] = s.field;
    const auto fits = Abs(sum) < Infinity<V>() && Abs(total) < Infinity<V>();
    const V mean = Select(fits, sum, shrunk_sum) / Select(fits, total, shrunk_total);
    return Select(total == 0, this->empty, mean);
  }
};

/// Whether `a` is greater than `b`, where NaN is greater than every number.
template <class V>
SHEAF_LANES auto Beats(V a, V b) {
  return !(a <= b) && IsNumber(b);
}

/// {peak}. The minimum is the maximum with the order reversed.
template <class V>
struct Reducer<Fold::Extreme, V> : Settings<V> {
  using State = Fields<V, 1>;

  SHEAF_LANES State Start() const { return {Lowest<V>()}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {FlipBits(x.value, this->flip)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    return {Larger(a.field[0], b.field[0])};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const { return FlipBits(s.field[0], this->flip); }
};

/// {peak, position}. If nothing beats the start, all the values are the lowest and 0 is the first.
template <class V>
struct Reducer<Fold::ArgExtreme, V> : Settings<V> {
  using State = Fields<V, 2>;

  SHEAF_LANES State Start() const { return {Lowest<V>(), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    const auto& [peak, position] = s.field;
    const V value = FlipBits(x.value, this->flip);
    const auto wins = Beats(value, peak);
    return {Select(wins, value, peak), Select(wins, x.position, position)};
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const auto wins = Beats(b.field[0], a.field[0]) ||
                      (b.field[1] < a.field[1] && !Beats(a.field[0], b.field[0]));
    return {Select(wins, b.field[0], a.field[0]), Select(wins, b.field[1], a.field[1])};
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const { return FlipBits(s.field[0], this->flip); }
};

/// {count, pivot, mean, squares}: Welford's update and Chan's merge. The mean is measured from the
/// pivot, one of the values, so a large common offset costs no digits.
template <class V>
struct Reducer<Fold::Moments, V> : Settings<V> {
  using State = Fields<V, 4>;

  SHEAF_LANES State Start() const { return {V(0), V(0), V(0), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    const auto& [count, old_pivot, old_mean, squares] = s.field;
    const V pivot = Select(count == 0, x.value, old_pivot);
    const V value = x.value - pivot;
    const V step = value - old_mean;
    const V mean = old_mean + step * Reciprocal(count + 1);
    return {count + 1, pivot, mean, squares + step * (value - mean)};
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const auto& [a_count, a_pivot, a_mean, a_squares] = a.field;
    const auto& [b_count, b_pivot, b_mean, b_squares] = b.field;
    const V count = a_count + b_count;
    const V pivot = Select(a_count == 0, b_pivot, a_pivot);
    const V step = Select(b_count == 0, 0, (b_pivot - pivot) + (b_mean - a_mean));
    const V shift = step * Select(a_count == 0, 1, b_count * Reciprocal(count));
    return {count, pivot, a_mean + shift, a_squares + b_squares + shift * (step * a_count)};
  }
  SHEAF_LANES V Finish(const State& s, V n) const {
    const V variance = s.field[3] / Select(n > this->correction, n - this->correction, 0);
    return this->root ? Sqrt(variance) : variance;
  }
};

/// Merges two {peak, sum of terms relative to the peak}, where `ratio` is the lower peak's term
/// relative to the higher one.
template <class V>
SHEAF_LANES Fields<V, 2> MergeScaled(const Fields<V, 2>& a, const Fields<V, 2>& b, V ratio) {
  const auto rises = b.field[0] > a.field[0];
  return {Select(rises, b.field[0], a.field[0]),
          Select(rises, a.field[1], b.field[1]) * ratio + Select(rises, b.field[1], a.field[1])};
}

/// {peak, sum of exp(x - peak)}
template <class V>
struct Reducer<Fold::LogSumExp, V> : Settings<V> {
  using State = Fields<V, 2>;

  SHEAF_LANES State Start() const { return {Lowest<V>(), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {x.value, V(1)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V gap = Select(a.field[0] == b.field[0], 0, a.field[0] - b.field[0]);
    return MergeScaled(a, b, Decay(Abs(gap)));
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const { return s.field[0] + Log(s.field[1]); }
};

/// {peak of |x|, sum of (|x| / peak)^p}
template <class V>
struct Reducer<Fold::Norm, V> : Settings<V> {
  using State = Fields<V, 2>;

  SHEAF_LANES State Start() const { return {V(0), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, {Abs(x.value), V(1)});
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V left = a.field[0];
    const V right = b.field[0];
    const auto rises = right > left;
    const V ratio =
        Select(left == right, 1, Select(rises, left, right) / Select(rises, right, left));
    const V order = this->p;
    return MergeScaled(a, b,
                       All(order == 2)   ? ratio * ratio
                       : All(order == 1) ? ratio
                                         : Power(ratio, order));
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    const auto& [peak, sum] = s.field;
    const V order = this->p;
    const V factor = All(order == 2) ? Sqrt(sum) : All(order == 1) ? sum : Power(sum, V(1) / order);
    return Select(IsNumber(sum), Select(peak == 0, 0, peak * factor), sum);
  }
};

/// {product, how many times 2^512 was taken out of it}, so that no partial product overflows.
template <class V>
struct Reducer<Fold::Product, V> : Settings<V> {
  using State = Fields<V, 2>;
  SHEAF_LANES State Start() const { return {V(1), V(0)}; }
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    return Merge(s, Rescaled(Rescaled({x.value, V(0)})));
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    return Rescaled({a.field[0] * b.field[0], a.field[1] + b.field[1]});
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    V product = s.field[0];
    if constexpr (Real<V>) {
      for (int k = 0; k < 3; ++k)
        product =
            product * Select(s.field[1] > k, V(0x1p512), Select(s.field[1] < -k, V(0x1p-512), 1));
    }
    return product;
  }

  static SHEAF_LANES State Rescaled(const State& s) {
    if constexpr (Real<V>) {
      const auto large = Abs(s.field[0]) > V(0x1p256);
      const auto small = Abs(s.field[0]) < V(0x1p-256);
      return {s.field[0] * Select(large, V(0x1p-512), Select(small, V(0x1p512), 1)),
              s.field[1] + Select(large, V(1), Select(small, V(-1), 0))};
    } else {
      return s;
    }
  }
};

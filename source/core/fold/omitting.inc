// Makes any reducer one that leaves elements out. This is included after reducers.inc.

/// The state ends in a number that is 0 if no element has been kept. Where Finish needs their
/// count, it is that.
template <Fold kFold, class V>
struct Omitting : Reducer<kFold, V> {
  using Plain = Reducer<kFold, V>;
  static constexpr int kKept = FieldsOf(kFold);
  using State = Fields<V, kKept + 1>;

  SHEAF_LANES State Start() const { return With(Plain::Start(), V(0)); }
  /// Without a mask, it is NaN that is left out.
  SHEAF_LANES State Add(const State& s, const Item<V>& x) const {
    if constexpr (kFold == Fold::Extreme) {
      const V value = FlipBits(x.value, this->flip);
      return {Select(value > s.field[Plain::kPeak], value, s.field[Plain::kPeak]),
              Counted(IsNumber(value), s)};
    } else if constexpr (kFold == Fold::LogSumExp) {
      // NaN never rises, and the sum is 0 only if nothing is kept.
      const V ratio = Only(IsNumber(x.value), Plain::RatioOf(s.field[Plain::kPeak], x.value));
      const auto next = MergeScaled<V>(Inner(s), {x.value, V(1)}, ratio);
      return With(next, next.field[Plain::kSum]);
    } else {
      return AddWhere(IsNumber(x.value), s, x);
    }
  }
  SHEAF_LANES State Add(const State& s, const Item<V>& x, V flag) const {
    return AddWhere(V(0) < flag && IsNumber(KeepBits(x.value, this->nan_bits)), s, x);
  }
  SHEAF_LANES State Merge(const State& a, const State& b) const {
    const V a_kept = a.field[kKept];
    const V b_kept = b.field[kKept];
    State s = With(Plain::Merge(Inner(a), Inner(b)), Both(a_kept, b_kept));
    for (int f = 0; f < kKept; ++f) {
      if (!IsPosition(kFold, f)) continue;
      s.field[f] = Select(a_kept == 0, b.field[f], Select(b_kept == 0, a.field[f], s.field[f]));
    }
    return s;
  }
  SHEAF_LANES V Finish(const State& s, V /*n*/) const {
    return Select(s.field[kKept] == 0, this->empty, Plain::Finish(Inner(s), s.field[kKept]));
  }
  SHEAF_LANES auto IsSound(const State& s) const
      requires(requires(Plain plain, Fields<V, kKept> inner) { plain.IsSound(inner); }) {
    return Plain::IsSound(Inner(s));
  }
  template <int kFields>
  static SHEAF_LANES State From(const Fields<V, kFields>& s) {
    return With(Plain::From(Inner(s)), s.field[kFields - 1]);
  }

  /// Where a reducer has an element that changes nothing, putting that in is the quickest way.
  SHEAF_LANES State AddWhere(auto is_kept, const State& s, const Item<V>& x) const {
    using enum Fold;
    const auto with = [&](V value, V weight) SHEAF_IN_LANES {
      return With(Plain::Add(Inner(s), {value, weight, x.position}), Counted(is_kept, s));
    };
    if constexpr (IsWeighted(kFold) || kFold == Sum || kFold == Mean || kFold == Norm) {
      return with(Only(is_kept, x.value), Only(is_kept, x.weight));
    } else if constexpr (kFold == LogSumExp) {
      return with(Select(is_kept, x.value, Lowest<V>()), 0);
    } else if constexpr (kFold == Moments) {
      const V pivot = Select(s.field[Plain::kCount] == 0, x.value, s.field[Plain::kPivot]);
      const auto next =
          Plain::Stepped(Inner(s), pivot, Select(is_kept, x.value - pivot, s.field[Plain::kMean]),
                         Only(is_kept, V(1)));
      return With(next, next.field[Plain::kCount]);
    } else {
      State next = with(x.value, x.weight);
      for (int f = 0; f < kKept; ++f) {
        // The first one that is kept may be too low to beat the start.
        if (IsPosition(kFold, f))
          next.field[f] = Select(s.field[kKept] == 0, x.position, next.field[f]);
        next.field[f] = Select(is_kept, next.field[f], s.field[f]);
      }
      return next;
    }
  }
  static SHEAF_LANES V Counted(auto is_kept, const State& s) {
    return Both(s.field[kKept], Only(is_kept, V(1)));
  }
  static SHEAF_LANES V Both(V a, V b) { return Real<V> ? a + b : SetBits(a, b); }
  template <int kFields>
  static SHEAF_LANES Fields<V, kFields - 1> Inner(const Fields<V, kFields>& s) {
    Fields<V, kFields - 1> inner;
    for (int f = 0; f + 1 < kFields; ++f) inner.field[f] = s.field[f];
    return inner;
  }
  static SHEAF_LANES State With(const Fields<V, kKept>& inner, V kept) {
    State s;
    for (int f = 0; f < kKept; ++f) s.field[f] = inner.field[f];
    s.field[kKept] = kept;
    return s;
  }
};

template <Fold kFold, bool kOmits, class V>
using ReducerFor = std::conditional_t<kOmits, Omitting<kFold, V>, Reducer<kFold, V>>;

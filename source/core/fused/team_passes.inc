// What the kernels of team_kernels.h compute. This is included after formulas.inc, inside the
// namespace of each CPU target and of the GPU. A team is an Assignment that starts at `column`, in
// `head`, and is a few lanes V wide:
//
//   team.Each(f)                  the Bundle of f(k) for each of its lanes k
//   team.Load(from)               the Bundle of the numbers from there on
//   team.Keep(to, bundle)         writes one
//   team.KeepOne(to, value)       writes a number that all its lanes have
//   team.Fold(start, read, term)  adds up term(read(row)) over its rows
//   team.Write(out, read, value)  writes value(read(row)) to each of its rows of `out`
//   team.IsAnywhere(condition)    whether it holds here, or for a team that this one keeps step
//   with
//
// A pass has a state for each slice. It can Summarize rows as one, Join those of a bag's pieces,
// and then Conclude the bag and Write its rows.

/// Something for each lane of a team.
template <class X, int kCount>
struct Bundle {
  SHEAF_LANES const X& operator[](int k) const { return at[k]; }
  SHEAF_LANES Bundle operator+(const Bundle& b) const {
    return Of([&](int k) SHEAF_IN_LANES { return at[k] + b.at[k]; });
  }

  template <class Make>
  static SHEAF_LANES Bundle Of(const Make& make) {
    return Made(make, std::make_integer_sequence<int, kCount>());
  }
  template <class Make, int... kLane>
  static SHEAF_LANES Bundle Made(const Make& make, std::integer_sequence<int, kLane...>) {
    return {{make(kLane)...}};
  }

  X at[kCount];
};

template <class A, class B = A>
struct Both {
  SHEAF_LANES Both operator+(const Both& b) const { return {first + b.first, second + b.second}; }

  A first;
  B second;
};

/// A total whose `+` takes the maximum.
template <class V>
struct Peak {
  SHEAF_LANES Peak operator+(const Peak& b) const { return {Larger(value, b.value)}; }

  V value;
};

#define SHEAF_EACH(...) \
  team.Each([&]([[maybe_unused]] int k) SHEAF_IN_LANES { return __VA_ARGS__; })
#define SHEAF_READ(...) [&](int64_t row) SHEAF_IN_LANES { return __VA_ARGS__; }
#define SHEAF_TERM(...) [&](const auto& in) SHEAF_IN_LANES { return __VA_ARGS__; }

/// The states in row `row` of a table of `[rows, kFields, inner]`.
template <int kFields, class Team, class T>
SHEAF_LANES auto LoadStates(const Team& team, const T* table, int64_t row) {
  using Field = decltype(team.Load(table));
  const auto fields = Bundle<Field, kFields>::Of([&](int f) SHEAF_IN_LANES {
    return team.Load(table + (row * kFields + f) * team.inner + team.column);
  });
  return SHEAF_EACH(
      Bundle<typename Team::V, kFields>::Of([&](int f) SHEAF_IN_LANES { return fields[f][k]; }));
}

template <int kFields, class Team, class T, class States>
SHEAF_LANES void KeepStates(const Team& team, T* table, int64_t row, const States& states) {
  (void)Bundle<int, kFields>::Of([&](int f) SHEAF_IN_LANES {
    team.Keep(table + (row * kFields + f) * team.inner + team.column, SHEAF_EACH(states[k][f]));
    return f;
  });
}

/// What the passes of Standardize share.
template <class Stored, class Team>
struct Standardizer {
  using T = Widened<Stored>;
  using V = typename Team::V;
  using F = StandardizeKernel;
  using Moments = Bundle<V, F::kFields>;

  /// A slice's moments, ready for use. All but `factor` are scaled.
  struct Measure {
    Measure() = default;
    SHEAF_LANES Measure(const Moments& m, V mean_scale, T floor)
        : scale(m[F::kScale]), pivot(m[F::kPivot]) {
      const V least = scale * floor;
      left = (pivot + m[F::kMean]) * (V(1) - mean_scale);
      shift = m[F::kMean] - left;
      // Only equal values have a square this small.
      const V square = m[F::kVariance] + left * left + least * least;
      inverse = Select(square < Tiny<V>(), 0, V(1) / Sqrt(square));
      factor = Select(square < Tiny<V>(), V(floor > 0 ? 1 / floor : 0), inverse * scale);
    }

    SHEAF_LANES V Standardized(V x) const { return ((x * scale - pivot) - shift) * inverse; }

    V scale, pivot, shift;
    V left;             ///< Of the mean, by mean_scale.
    V inverse, factor;  ///< 1 over the divisor.
  };

  SHEAF_LANES auto Row(const void* matrix, int64_t row) const {
    return team.Load(static_cast<const Stored*>(matrix) + row * team.inner + team.column);
  }
  SHEAF_LANES auto RowOr(const void* vector, T otherwise) const {
    return vector ? Row(vector, 0) : SHEAF_EACH(V(otherwise));
  }
  SHEAF_LANES auto Measures(const StandardizeKernel& kernel, const auto& moments) const {
    const auto mean_scales = RowOr(kernel.mean_scale, 1);
    return SHEAF_EACH(Measure(moments[k], mean_scales[k], static_cast<T>(kernel.floor)));
  }

  const Team& team;
};

/// The first time down the rows finds a scale and nearly the mean, which is the pivot. The second
/// measures from there, so that a large common offset costs no digits.
template <class Stored, class Team>
struct StandardizePass : Standardizer<Stored, Team> {
  using Base = Standardizer<Stored, Team>;
  using Base::team;
  using typename Base::F;
  using typename Base::Moments;
  using typename Base::T;
  using typename Base::V;
  using Rough = Both<V, Peak<V>>;
  static constexpr int kFields = F::kFields;

  SHEAF_LANES StandardizePass(const Team& own, const StandardizeKernel& given)
      : Base{own}, kernel(given) {}

  SHEAF_LANES auto Summarize() const {
    const int64_t rows = team.end - team.begin;
    const V count = static_cast<T>(Greatest<int64_t>(rows, 1)), half = V(0.5) / count;
    const auto read = SHEAF_READ(this->Row(kernel.x, row));
    const auto first = rows > 0 ? read(team.RowOf(team.begin)) : SHEAF_EACH(V(0));
    const auto rough =
        team.Fold(SHEAF_EACH(Rough{V(0), {V(static_cast<T>(kernel.floor))}}), read,
                  SHEAF_TERM(SHEAF_EACH(Rough{in[k] * half - first[k] * half, {Abs(in[k])}})));
    const auto scales = SHEAF_EACH(ScaleFor(rough[k].second.value, Tiny<V>()));
    const auto pivots = SHEAF_EACH(first[k] * scales[k] + rough[k].first * scales[k] * 2);
    const auto sums = team.Fold(SHEAF_EACH(Both<V>{V(0), V(0)}), read,
                                SHEAF_TERM(SHEAF_EACH(Powers(in[k] * scales[k] - pivots[k]))));
    return SHEAF_EACH(
        MomentsOf(scales[k], pivots[k], sums[k].first / count, sums[k].second / count));
  }

  SHEAF_LANES auto Join(const T* states, int64_t piece_rows) const {
    // A piece's moments, and its share of the rows.
    const auto read = [&](int64_t slot) SHEAF_IN_LANES {
      const int64_t rows = Least(piece_rows, team.length - (slot - team.begin) * piece_rows);
      const auto moments = LoadStates<kFields>(team, states, slot);
      return Both<decltype(moments), V>{moments,
                                        V(static_cast<T>(rows) / static_cast<T>(team.length))};
    };
    const auto half_of = [](const Moments& m) SHEAF_IN_LANES {
      return m[F::kPivot] * V(0.5) * Inverse(m[F::kScale]);
    };
    const auto first = read(team.begin).first;
    const auto rough = team.Fold(
        SHEAF_EACH(Rough{V(0), {V(0)}}), read,
        SHEAF_TERM(SHEAF_EACH(Rough{(half_of(in.first[k]) - half_of(first[k])) * in.second,
                                    {Inverse(in.first[k][F::kScale])}})));
    const auto scales = SHEAF_EACH(Inverse(rough[k].second.value));
    const auto pivots = SHEAF_EACH((half_of(first[k]) + rough[k].first) * scales[k] * 2);
    const auto term = [&](const Moments& m, V share, int k) SHEAF_IN_LANES {
      const V ratio = Inverse(m[F::kScale]) * scales[k];
      const V gap = (m[F::kPivot] * ratio - pivots[k]) + m[F::kMean] * ratio;
      return Both<V>{gap * share, (gap * gap + m[F::kVariance] * ratio * ratio) * share};
    };
    const auto sums = team.Fold(SHEAF_EACH(Both<V>{V(0), V(0)}), read,
                                SHEAF_TERM(SHEAF_EACH(term(in.first[k], in.second, k))));
    return SHEAF_EACH(MomentsOf(scales[k], pivots[k], sums[k].first, sums[k].second));
  }

  SHEAF_LANES void Conclude(const auto& moments) const {
    if (kernel.moments)
      KeepStates<kFields>(team, static_cast<T*>(kernel.moments), team.bag, moments);
    if (kernel.statistics == nullptr) return;
    const auto plain = [](const Moments& m) SHEAF_IN_LANES {
      const V size = Inverse(m[F::kScale]);
      return Bundle<V, 2>{{(m[F::kPivot] + m[F::kMean]) * size, m[F::kVariance] * size * size}};
    };
    KeepStates<2>(team, static_cast<T*>(kernel.statistics), team.bag,
                  SHEAF_EACH(plain(moments[k])));
  }

  SHEAF_LANES void Write(const auto& moments) const {
    const auto measures = this->Measures(kernel, moments);
    const auto weights = this->RowOr(kernel.weight, 1), biases = this->RowOr(kernel.bias, 0);
    team.Write(static_cast<Stored*>(kernel.out), SHEAF_READ(this->Row(kernel.x, row)),
               SHEAF_TERM(SHEAF_EACH(measures[k].Standardized(in[k]) * weights[k] + biases[k])));
  }

  static SHEAF_LANES Both<V> Powers(V gap) { return {gap, gap * gap}; }
  static SHEAF_LANES Moments MomentsOf(V scale, V pivot, V mean, V square) {
    return {{scale, pivot, mean, Larger(square - mean * mean, V(0))}};
  }

  const StandardizeKernel& kernel;
};

/// The state is the sums of the gradient and of its products with the standardised values. Their
/// terms are multiplied by `share`, a power of two below 1 / n, so that they do not overflow.
template <class Stored, class Team>
struct StandardizeGradientPass : Standardizer<Stored, Team> {
  using Base = Standardizer<Stored, Team>;
  using Base::team;
  using typename Base::F;
  using typename Base::T;
  using typename Base::V;
  using Kernel = StandardizeGradientKernel;
  using Sums = Bundle<V, 2>;
  static constexpr int kFields = 2;

  SHEAF_LANES StandardizeGradientPass(const Team& own, const Kernel& given)
      : Base{own},
        kernel(given),
        measures(this->Measures(given, SavedMoments())),
        count(static_cast<T>(Greatest<int64_t>(own.length, 1))),
        share(ScaleFor(count, Tiny<V>()) * V(0.25)) {}

  SHEAF_LANES auto SavedMoments() const {
    return LoadStates<F::kFields>(team, static_cast<const T*>(kernel.moments), team.bag);
  }
  SHEAF_LANES auto Read(int64_t row) const {
    return Both<decltype(this->Row(kernel.x, row))>{this->Row(kernel.x, row),
                                                    this->Row(kernel.grad, row)};
  }

  SHEAF_LANES auto Summarize() const {
    const auto term = [&](V x, V grad, int k) SHEAF_IN_LANES {
      return Sums{{grad * share, grad * share * measures[k].Standardized(x)}};
    };
    return team.Fold(SHEAF_EACH(Sums{{V(0), V(0)}}), SHEAF_READ(Read(row)),
                     SHEAF_TERM(SHEAF_EACH(term(in.first[k], in.second[k], k))));
  }

  SHEAF_LANES auto Join(const T* states, int64_t /*piece_rows*/) const {
    return team.Fold(SHEAF_EACH(Sums{{V(0), V(0)}}),
                     SHEAF_READ(LoadStates<kFields>(team, states, row)), SHEAF_TERM(in));
  }

  /// The sum of the gradients of x - mean_scale * mean, but for their common factor.
  SHEAF_LANES V Centre(const Sums& sums, int k) const {
    return sums[0] - measures[k].left * measures[k].inverse * sums[1];
  }

  SHEAF_LANES void Conclude(const auto& sums) const {
    if (kernel.shares == nullptr) return;
    T* const to = static_cast<T*>(kernel.shares) + team.bag * kernel.planes() * team.inner;
    const auto keep = [&](int plane, const auto& values) SHEAF_IN_LANES {
      team.Keep(to + plane * team.inner + team.column, SHEAF_EACH(values[k] * Inverse(share)));
    };
    keep(Kernel::kOfWeight, SHEAF_EACH(sums[k][1]));
    keep(Kernel::kOfBias, SHEAF_EACH(sums[k][0]));
    if (kernel.mean_scale == nullptr) return;
    const auto moments = SavedMoments();
    const auto weights = this->RowOr(kernel.weight, 1);
    keep(Kernel::kOfMeanScale,
         SHEAF_EACH(-(moments[k][F::kPivot] + moments[k][F::kMean]) * Inverse(measures[k].scale) *
                    measures[k].factor * weights[k] * Centre(sums[k], k)));
  }

  /// In halves, so that no difference overflows.
  SHEAF_LANES void Write(const auto& sums) const {
    const V half = V(0.5) / (count * share);
    const auto weights = this->RowOr(kernel.weight, 1);
    const auto mean_scales = this->RowOr(kernel.mean_scale, 1);
    const auto centres = SHEAF_EACH(Centre(sums[k], k) * half * mean_scales[k]);
    const auto slopes = SHEAF_EACH(sums[k][1] * half);
    const auto factors = SHEAF_EACH(weights[k] * measures[k].factor * 2);
    team.Write(static_cast<Stored*>(kernel.out), SHEAF_READ(Read(row)),
               SHEAF_TERM(SHEAF_EACH(((in.second[k] * V(0.5) - centres[k]) -
                                      measures[k].Standardized(in.first[k]) * slopes[k]) *
                                     factors[k])));
  }

  const Kernel& kernel;
  Bundle<typename Base::Measure, Team::kCount> measures;
  V count, share;
};

/// The state is the peak score, the sum of the terms exp(score - peak), and the weighted mean.
template <class Stored, class Team>
struct SoftmaxSumPass {
  using T = Widened<Stored>;
  using V = typename Team::V;
  using Values = Bundle<V, Team::kCount>;
  enum { kPeak, kTotal, kMean, kFields };

  /// Rows, or pieces that each stand for `mass` rows.
  struct Item {
    V score, mass;
    Values values;
  };

  SHEAF_LANES SoftmaxSumPass(const Team& own, const SoftmaxSumKernel& given)
      : team(own), kernel(given) {}

  SHEAF_LANES auto Summarize() const {
    const Stored* const scores = static_cast<const Stored*>(kernel.scores) + team.head;
    const Stored* const x = static_cast<const Stored*>(kernel.x) + team.column -
                            (kernel.shares_x ? team.head * kernel.width : 0);
    const auto score = SHEAF_READ(V(static_cast<T>(scores[row * kernel.heads])));
    return Pool(score, SHEAF_READ(Item{score(row), V(1), team.Load(x + row * kernel.pitch())}));
  }

  SHEAF_LANES auto Join(const T* states, int64_t /*piece_rows*/) const {
    const auto field = [&](int64_t slot, int f) SHEAF_IN_LANES {
      return states + (slot * kFields + f) * team.inner + team.column;
    };
    const auto score = SHEAF_READ(V(*field(row, kPeak)));
    return Pool(score,
                SHEAF_READ(Item{score(row), V(*field(row, kTotal)), team.Load(field(row, kMean))}));
  }

  SHEAF_LANES auto Pool(const auto& score, const auto& read) const {
    const V peak = team.Fold(Peak<V>{Lowest<V>()}, score, SHEAF_TERM(Peak<V>{in})).value;
    const auto add_up = [&](V factor) SHEAF_IN_LANES {
      return team.Fold(Both<V, Values>{V(0), SHEAF_EACH(V(0))}, read,
                       [&](const Item& in) SHEAF_IN_LANES {
                         const V term = Exp(BelowPeak(in.score, peak)) * in.mass * factor;
                         return Both<V, Values>{term, SHEAF_EACH(in.values[k] * term)};
                       });
    };
    const auto sums = add_up(V(1));
    const V total = sums.first, divisor = Select(total == 0, 1, total);
    Values means = SHEAF_EACH(sums.second[k] / divisor);
    // A sum can overflow where the mean does not.
    V spoilt = 0;
    (void)SHEAF_EACH(spoilt = spoilt + means[k] * V(0));
    if (team.IsAnywhere(!IsNumber(spoilt))) {
      const Values halves = add_up(V(0.5) / divisor).second;
      means = SHEAF_EACH(Select(IsFinite(means[k]), means[k], halves[k] * 2));
    }
    return SHEAF_EACH(Bundle<V, kFields>{{peak, total, means[k]}});
  }

  SHEAF_LANES void Conclude(const auto& states) const {
    const int64_t cell = team.bag * team.inner + team.column;
    const Values means = SHEAF_EACH(states[k][kMean]);
    team.Keep(static_cast<Stored*>(kernel.out) + cell, means);
    if (kernel.means) team.Keep(static_cast<T*>(kernel.means) + cell, means);
    if (kernel.norms == nullptr || team.column != team.head * kernel.width) return;
    T* const norm = static_cast<T*>(kernel.norms) + (team.bag * kernel.heads + team.head) * 2;
    team.KeepOne(norm, states[0][kPeak]);
    team.KeepOne(norm + 1, Select(states[0][kTotal] == 0, 1, V(1) / states[0][kTotal]));
  }

  const Team& team;
  const SoftmaxSumKernel& kernel;
};

/// The weight of a row for one head, from that head's `norm`.
template <class V, class T>
SHEAF_LANES V WeightOf(T score, const T* norm) {
  return Exp(BelowPeak(V(score), V(norm[0]))) * V(norm[1]);
}

/// One column's part of half a score's gradient, where `x_grad` is the weight times the gradient
/// of the result.
template <class V>
SHEAF_LANES V HalfScoreGradient(V x, V mean, V x_grad) {
  return Apply(Is<Formula::HalfDifference>(), x, mean) * x_grad;
}

/// Does one stage of a pass. `states` is `[slots, fields, inner]`.
template <class Pass, class Team, class Kernel, class T>
SHEAF_LANES void RunStage(const Team& team, const Kernel& kernel, Stage stage, T* states,
                          int64_t piece_rows) {
  const Pass pass(team, kernel);
  const auto found = stage == Stage::Summarize ? pass.Summarize()
                     : stage == Stage::Join    ? pass.Join(states, piece_rows)
                                               : LoadStates<Pass::kFields>(team, states, team.slot);
  const bool is_whole = team.slot < 0;
  if (!is_whole && stage != Stage::Write) KeepStates<Pass::kFields>(team, states, team.slot, found);
  if (is_whole || stage == Stage::Join) pass.Conclude(found);
  if constexpr (std::is_base_of_v<StandardizeKernel, Kernel>) {
    if (kernel.out && (is_whole || stage == Stage::Write)) pass.Write(found);
  }
}

#undef SHEAF_EACH
#undef SHEAF_READ
#undef SHEAF_TERM

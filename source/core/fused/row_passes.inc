// What each RowOperation computes. This is included after formulas.inc, inside the namespace of
// each CPU target and of the GPU. A team has a row, and gives each of its elements `e` to a
// function:
//
//   team.Sum(f), team.Peak(f)   the sum or the maximum of f(e), in every lane
//   team.Replace(f)             makes f(e) the new e.x, which is the row's result in the end
//   team.At(i)                  the input's element i
//   team.Set(i, value)          overwrites element i of the result; it comes last
//   team.Keep(to, value)        writes one number
//   team.IsAnywhere(condition)  whether it holds here, or for a team that this one keeps step with
//
// An element has `x`, and reads `grad()`, `weight()` and `bias()`.

/// What a team must fetch and store.
template <class Tag>
inline constexpr bool kReadsGrad = std::is_same_v<Tag, OnRow<RowOperation::SoftmaxGradient>> ||
                                   std::is_same_v<Tag, OnRow<RowOperation::LogSoftmaxGradient>> ||
                                   std::is_same_v<Tag, OnRow<RowOperation::LayerNormGradient>> ||
                                   std::is_same_v<Tag, OnRow<RowOperation::RmsNormGradient>> ||
                                   std::is_same_v<Tag, OnRow<RowOperation::MeanLogisticLoss>> ||
                                   std::is_same_v<Tag, OnRow<RowOperation::MeanHuberLoss>>;

#define SHEAF_EACH(expression) [&](const auto& e) SHEAF_IN_LANES { return expression; }

/// To a softmax, a NaN that is left out is minus infinity.
template <RowOperation kOperation, class V>
SHEAF_LANES V Seen(V x) {
  using enum RowOperation;
  if constexpr (kOperation == SoftmaxOfNumbers || kOperation == LogSoftmaxOfNumbers) {
    return Select(x > Lowest<V>(), x, Lowest<V>());
  } else {
    return x;
  }
}

/// {peak, logarithm of the sum of exp(x - peak)}
template <RowOperation kOperation = RowOperation::LogSoftmax, class Team,
          class V = typename Team::V>
SHEAF_LANES void FindLogSum(Team& team, V& peak, V& log_sum) {
  peak = team.Peak(SHEAF_EACH(Seen<kOperation>(e.x)));
  const V sum = team.Sum(SHEAF_EACH(Exp(BelowPeak(Seen<kOperation>(e.x), peak))));
  log_sum = Log(Select(sum == 0, 1, sum));
}

template <RowOperation kOperation, class Team, class V = typename Team::V>
requires(kOperation == RowOperation::Softmax || kOperation == RowOperation::SoftmaxOfNumbers)
    SHEAF_LANES void Run(OnRow<kOperation>, Team& team, const RowKernel& /*kernel*/) {
  const V peak = team.Peak(SHEAF_EACH(Seen<kOperation>(e.x)));
  team.Replace(SHEAF_EACH(Exp(BelowPeak(Seen<kOperation>(e.x), peak))));
  const V sum = team.Sum(SHEAF_EACH(e.x));
  const V share = Select(sum == 0, 1, V(1) / sum);
  team.Replace(SHEAF_EACH(e.x * share));
}

template <class Team, class V = typename Team::V>
SHEAF_LANES void Run(OnRow<RowOperation::SoftmaxGradient>, Team& team,
                     const RowKernel& /*kernel*/) {
  const V dot = team.Sum(SHEAF_EACH(e.grad() * e.x));
  team.Replace(SHEAF_EACH(Apply(Is<Formula::SoftmaxGradient>(), e.grad(), e.x, dot)));
}

template <RowOperation kOperation, class Team, class V = typename Team::V>
requires(kOperation == RowOperation::LogSoftmax || kOperation == RowOperation::LogSoftmaxOfNumbers)
    SHEAF_LANES void Run(OnRow<kOperation>, Team& team, const RowKernel& /*kernel*/) {
  V peak;
  V log_sum;
  FindLogSum<kOperation>(team, peak, log_sum);
  team.Replace(SHEAF_EACH(Apply(Is<Formula::LogSoftmax>(), Seen<kOperation>(e.x), peak, log_sum)));
}

template <class Team, class V = typename Team::V>
SHEAF_LANES void Run(OnRow<RowOperation::LogSoftmaxGradient>, Team& team,
                     const RowKernel& /*kernel*/) {
  V sum = team.Sum(SHEAF_EACH(e.grad()));
  if (team.IsAnywhere(!IsFinite(sum)))
    sum = Select(IsFinite(sum), sum, team.Sum(SHEAF_EACH(e.grad() * V(kShrink))) * V(1 / kShrink));
  team.Replace(SHEAF_EACH(Apply(Is<Formula::LogSoftmaxGradient>(), e.grad(), e.x, sum)));
}

/// A share of the row's loss, as the whole can be twice the largest number. It keeps two numbers.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::CrossEntropy>, Team& team, const RowKernel& kernel) {
  V peak;
  V log_sum;
  FindLogSum(team, peak, log_sum);
  const V half = 0.5;
  team.Keep(static_cast<T*>(kernel.out) + team.row,
            (log_sum * half - BelowPeak(team.At(kernel.labels[team.row]) * half, peak * half)) *
                V(static_cast<T>(2 * kernel.share)));
  team.Keep(static_cast<T*>(kernel.kept) + 2 * team.row, peak);
  team.Keep(static_cast<T*>(kernel.kept) + 2 * team.row + 1, log_sum);
}

template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::CrossEntropyGradient>, Team& team,
                     const RowKernel& kernel) {
  const V peak = static_cast<const T*>(kernel.kept)[2 * team.row];
  const V log_sum = static_cast<const T*>(kernel.kept)[2 * team.row + 1];
  const V grad = static_cast<const T*>(kernel.grad)[kernel.shares_grad ? 0 : team.row] *
                 static_cast<T>(kernel.share);
  const int64_t label = kernel.labels[team.row];
  // A row whose label is ignored gets 0, whatever it holds.
  team.Replace(SHEAF_EACH(Apply(Is<Formula::Mask>(), Exp(BelowPeak(e.x, peak) - log_sum), grad)));
  team.Set(label,
           Apply(Is<Formula::Mask>(), Exp(BelowPeak(team.At(label), peak) - log_sum) - 1, grad));
}

/// Keeps the mean of `loss(e, factor)`, which is multiplied by the factor before it can overflow.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void KeepMean(Team& team, const RowKernel& kernel, V factor, const auto& loss) {
  const V n = static_cast<T>(team.length);
  const V sum = team.Sum(SHEAF_EACH(loss(e, factor)));
  V mean = sum / n;
  if (team.IsAnywhere(!IsFinite(sum))) mean = team.Sum(SHEAF_EACH(loss(e, factor / n)));
  team.Keep(static_cast<T*>(kernel.kept) + team.row, mean);
}

/// The mean losses keep their value, and give its gradient.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::MeanLogisticLoss>, Team& team, const RowKernel& kernel) {
  KeepMean(team, kernel, V(1), [](const auto& e, V scale) SHEAF_IN_LANES {
    return Apply(Is<Formula::LogisticLoss>(), e.x, e.grad()) * scale;
  });
  const V share = 1 / static_cast<T>(team.length);
  team.Replace(SHEAF_EACH(Apply(Is<Formula::LogisticLossGradient>(), share, e.x, e.grad())));
}

/// With an infinite delta it is the squared error, which is twice that.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::MeanHuberLoss>, Team& team, const RowKernel& kernel) {
  const V limit = static_cast<T>(kernel.floor);
  const V factor = kernel.floor < HUGE_VAL ? 2 : 4;
  team.Replace(SHEAF_EACH(Apply(Is<Formula::HalfDifference>(), e.x, e.grad())));
  KeepMean(team, kernel, factor * 2, [&](const auto& e, V scale) SHEAF_IN_LANES {
    const V slope = Apply(Is<Formula::Clip>(), e.x, -limit, limit);
    return slope * scale * Select(slope == e.x, slope * V(0.5), e.x - slope * V(0.5));
  });
  const V share = factor / V(static_cast<T>(team.length));
  team.Replace(SHEAF_EACH(Apply(Is<Formula::Clip>(), e.x, -limit, limit) * share));
}

template <class V>
SHEAF_LANES V Standardized(V x, V scale, V pivot, V mean, V inverse) {
  const V deviation = ScaledDeviation(x, scale, pivot, mean);
  return Select(deviation == 0, 0, deviation * inverse);
}

template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void KeepMoments(Team& team, const RowKernel& kernel, const RowMoments<V>& moments) {
  if (kernel.kept == nullptr) return;
  T* const to = static_cast<T*>(kernel.kept) + team.row * RowMoments<T>::kFields;
  team.Keep(to, moments.scale);
  team.Keep(to + 1, moments.pivot);
  team.Keep(to + 2, moments.mean);
  team.Keep(to + 3, moments.inverse);
  team.Keep(to + 4, moments.sigma);
}

template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::LayerNorm>, Team& team, const RowKernel& kernel) {
  const V n = static_cast<T>(team.length);
  const V scale = ScaleFor(team.Peak(SHEAF_EACH(Abs(e.x))), Tiny<V>());
  const V pivot = team.At(0) * scale;
  const V mean = team.Sum(SHEAF_EACH(e.x * scale - pivot)) / n;
  const V squares = team.Sum(SHEAF_EACH(ScaledDeviation(e.x, scale, pivot, mean) *
                                        ScaledDeviation(e.x, scale, pivot, mean)));
  const V sigma = Hypotenuse(Sqrt(squares / n) * Inverse(scale), V(static_cast<T>(kernel.floor)));
  const V inverse = V(1) / (sigma * scale);
  team.Replace(SHEAF_EACH(Standardized(e.x, scale, pivot, mean, inverse) * e.weight() + e.bias()));
  KeepMoments(team, kernel, RowMoments<V>{scale, pivot, mean, inverse, sigma});
}

/// Terms are divided before they are added, so that no sum overflows.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::LayerNormGradient>, Team& team, const RowKernel& kernel) {
  const RowMoments<T> m = static_cast<const RowMoments<T>*>(kernel.kept)[team.row];
  const V share = 1 / static_cast<T>(team.length);
  const V half = 0.5;
  team.Replace(SHEAF_EACH(Standardized<V>(e.x, m.scale, m.pivot, m.mean, m.inverse)));
  const V mean = team.Sum(SHEAF_EACH(e.grad() * e.weight() * share)) * half;
  const V slope = team.Sum(SHEAF_EACH(e.grad() * e.weight() * share * e.x)) * half;
  const V factor = 2 / m.sigma;
  team.Replace(SHEAF_EACH(((e.grad() * e.weight() * half - mean) - e.x * slope) * factor));
}

/// A row is scaled only if its own squares, with epsilon, are out of range.
template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::RmsNorm>, Team& team, const RowKernel& kernel) {
  const V n = static_cast<T>(team.length);
  const V floor = static_cast<T>(kernel.floor);
  const V square = team.Sum(SHEAF_EACH(e.x * e.x)) / n + floor * floor;
  const auto is_sound = IsFinite(square) && square > Sqrt(Tiny<V>());
  V scale = 1;
  V sigma = Sqrt(square);
  if (team.IsAnywhere(!is_sound)) {
    scale = Select(is_sound, 1, ScaleFor(team.Peak(SHEAF_EACH(Abs(e.x))), Tiny<V>()));
    const V squares = team.Sum(SHEAF_EACH((e.x * scale) * (e.x * scale)));
    sigma = Select(is_sound, sigma, Hypotenuse(Sqrt(squares / n) * Inverse(scale), floor));
  }
  const V inverse = V(1) / (sigma * scale);
  team.Replace(SHEAF_EACH(e.x * scale * inverse * e.weight()));
  KeepMoments(team, kernel, RowMoments<V>{scale, 0, 0, inverse, sigma});
}

template <class Team, class V = typename Team::V, class T = LaneOf<V>>
SHEAF_LANES void Run(OnRow<RowOperation::RmsNormGradient>, Team& team, const RowKernel& kernel) {
  const RowMoments<T> m = static_cast<const RowMoments<T>*>(kernel.kept)[team.row];
  const V share = T{0.5} / static_cast<T>(team.length);
  const V half = 0.5;
  const auto unit = SHEAF_EACH(e.x * V(m.scale) * V(m.inverse));
  const V slope = team.Sum(SHEAF_EACH(e.grad() * e.weight() * share * unit(e)));
  const V factor = 2 / m.sigma;
  team.Replace(SHEAF_EACH((e.grad() * e.weight() * half - unit(e) * slope) * factor));
}

#undef SHEAF_EACH

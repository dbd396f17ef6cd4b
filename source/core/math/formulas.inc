// What each Formula computes. This is included inside the namespace of each CPU target and of the
// GPU, where V is that target's lanes. A formula over `Real V` is built for floats only.
// In gradients, g is the gradient of the result, and y is the result.

// clang-format off
template <class V> SHEAF_LANES V Apply(Is<Formula::Add>, V a, V b) { return a + b; }
template <class V> SHEAF_LANES V Apply(Is<Formula::Subtract>, V a, V b) { return a - b; }
template <class V> SHEAF_LANES V Apply(Is<Formula::Multiply>, V a, V b) { return a * b; }
template <class V> SHEAF_LANES V Apply(Is<Formula::Negate>, V x) { return -x; }
template <class V> SHEAF_LANES V Apply(Is<Formula::ScaleAndShift>, V x, V scale, V shift) {
  return x * scale + shift;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Divide>, V a, V b) { return a / b; }
template <Real V> SHEAF_LANES V Apply(Is<Formula::DivisorGradient>, V g, V y, V b) {
  return -g * (y / b);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Log>, V x) { return Log(x); }

// A product in which a factor of 0 also wipes out NaN and infinity.
template <Real V> SHEAF_LANES V Apply(Is<Formula::Mask>, V x, V factor) {
  return Select(factor == 0, 0, x * factor);
}

// Activations.

template <Real V> SHEAF_LANES V Apply(Is<Formula::Rectify>, V x) { return Select(x <= 0, 0, x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::RectifyGradient>, V g, V y) {
  return Select(y <= 0, 0, g);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Sigmoid>, V x) { return V(1) / (Exp(-x) + 1); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::SigmoidGradient>, V g, V y) {
  return g * y * (V(1) - y);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Tanh>, V x) { return Tanh(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::TanhGradient>, V g, V y) {
  return g * (V(1) - y * y);
}

template <Real V> SHEAF_LANES V Apply(Is<Formula::AddAndRectify>, V a, V b) {
  return Apply(Is<Formula::Rectify>(), a + b);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::AddAndSigmoid>, V a, V b) {
  return Apply(Is<Formula::Sigmoid>(), a + b);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::AddAndTanh>, V a, V b) { return Tanh(a + b); }

// Losses.

template <Real V> SHEAF_LANES V Apply(Is<Formula::LogisticLoss>, V logit, V target) {
  const V size = Abs(logit);
  const V miss = Select(logit > 0, V(1) - target, target);
  return Apply(Is<Formula::Mask>(), size, miss) + Log1p(Exp(-size));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogisticLossGradient>, V g, V logit, V target) {
  return g * (Apply(Is<Formula::Sigmoid>(), logit) - target);
}

// Gradients of reductions. The names of the operands are those of the states in reducers.inc.

template <Real V> SHEAF_LANES V Apply(Is<Formula::WeightedMeanGradient>, V g, V part, V total, V shrunk_total) {
  const auto fits = Abs(total) < Infinity<V>();
  return Select(total == 0, 0, g * (Select(fits, part, part * V(kShrink)) / Select(fits, total, shrunk_total)));
}

template <Real V> SHEAF_LANES V Apply(Is<Formula::VarianceFactor>, V g, V squares, V n, V correction) {
  return Select(squares == 0, 0, (g + g) / Select(n > correction, n - correction, 0));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::StdFactor>, V g, V squares, V n, V correction) {
  const V freedom = Select(n > correction, n - correction, 0);
  return Select(squares == 0, 0, g / (Sqrt(squares) * Sqrt(freedom)));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::ScaledDeviation>, V factor, V x, V pivot, V mean) {
  return factor * ((x - pivot) - mean);
}

template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSumExpGradient>, V g, V x, V peak, V sum) {
  return Select(Abs(peak) == Infinity<V>() && IsNumber(sum), 0, g * Exp(x - peak) / sum);
}

template <Real V> SHEAF_LANES V Apply(Is<Formula::NormFactor>, V g, V y, V sum, V p) {
  return Select(y == 0 || y == Infinity<V>(), 0, g * Power(sum, V(1) / p - 1));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::NormGradient>, V factor, V x, V peak, V p) {
  const V ratio = Abs(x) / peak;
  const V slope = All(p == 2) ? ratio : Power(ratio, p - 1);
  return Select(factor == 0 || x == 0, 0, factor * Select(x < 0, -slope, slope));
}

// x - peak, which is 0 at an infinite peak, except in a slice that is all minus infinity.
template <Real V> SHEAF_LANES V BelowPeak(V x, V peak) {
  return Select(peak == -Infinity<V>(), peak, Select(x == peak, 0, x - peak));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Softmax>, V x, V peak, V sum) {
  return Exp(BelowPeak(x, peak)) / sum;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::SoftmaxGradient>, V g, V y, V g_dot_y) {
  return y * (g - g_dot_y);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSoftmax>, V x, V peak, V log_sum) {
  return BelowPeak(x, peak) - log_sum;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSoftmaxGradient>, V g, V y, V g_sum) {
  return g - Exp(y) * g_sum;
}
// clang-format on

template <class Tag, class... Operands>
concept Takes = requires(Operands... operands) {
  Apply(Tag(), operands...);
};

/// How many operands a formula takes, or 0 if it is not defined for V.
template <class Tag, class V>
inline constexpr int kArity = Takes<Tag, V>            ? 1
                              : Takes<Tag, V, V>       ? 2
                              : Takes<Tag, V, V, V>    ? 3
                              : Takes<Tag, V, V, V, V> ? 4
                                                       : 0;

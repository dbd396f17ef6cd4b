// What each Formula computes. This is included inside the namespace of each CPU target and of the
// GPU, where V is that target's lanes. A formula over `Real V` is built for floats only.
// In gradients, g is the gradient of the result, and y is the result.

#include "sheaf/core/kernel/scaled.inc"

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
  const V slope = y / b;
  return -Select(Tiny<V>() < Abs(slope) && IsFinite(slope), g * slope, g * y / b);
}
template <class V> SHEAF_LANES V Apply(Is<Formula::Mod>, V a, V b) {
  if constexpr (Real<V>) return Remainder(a, b);
  else return Remainder(a, Select(b == 0 || b == -1, 1, b));  // Either could trap.
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::ModulusGradient>, V g, V a, V b, V y) {
  return g * Round((y - a) / b);
}

// A product in which a factor of 0 also wipes out NaN and infinity.
template <Real V> SHEAF_LANES V Apply(Is<Formula::Mask>, V x, V factor) {
  return Select(factor == 0, 0, x * factor);
}

// Functions.
template <Real V> SHEAF_LANES V Apply(Is<Formula::Exp>, V x) { return Exp(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Log>, V x) { return Log(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Log1p>, V x) { return Log1p(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Log1pGradient>, V g, V x) { return g / (x + 1); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Sqrt>, V x) { return Sqrt(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::SqrtGradient>, V g, V x) { return g / (Sqrt(x) * 2); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Sin>, V x) { return Sin(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::SinGradient>, V g, V x) { return g * Cos(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Cos>, V x) { return Cos(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::CosGradient>, V g, V x) { return -g * Sin(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Tan>, V x) { return Sin(x) / Cos(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::TanGradient>, V g, V x) { return g / Cos(x) / Cos(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Floor>, V x) { return Floor(x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Ceil>, V x) { return -Floor(-x); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Round>, V x) { return Round(x); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Abs>, V x) { return Select(x <= 0, V(0) - x, x); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Sign>, V x) { return Select(x > 0, 1, Select(x < 0, -1, x)); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Power>, V x, V p) {
  if (All(p == 2 || p == 3)) return x * x * Select(p == 2, 1, x);
  if (All(Abs(p) == 1)) return All(p == 1) ? x : Select(p == 1, x, V(1) / x);
  if (!All(Abs(p) == V(0.5))) return ExactPower(x, p);
  const V root = Select(x == -Infinity<V>(), -x, Sqrt(x) + 0);
  return Select(p > 0, root, V(1) / root);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::BaseGradient>, V g, V x, V p) {
  return Select(p == 0, 0, g * p * Apply(Is<Formula::Power>(), x, p - 1));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::ExponentGradient>, V g, V x, V p) {
  return Select(x == 0, 0, g * Apply(Is<Formula::Power>(), x, p) * Log(x));
}

// Choices. Comparisons give 1 or 0.
template <class V> SHEAF_LANES V Apply(Is<Formula::Maximum>, V a, V b) { return Larger(a, b); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Minimum>, V a, V b) { return Select(a <= b || !IsNumber(a), a, b); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Clip>, V x, V low, V high) {
  return Select(x < low, low, Select(x > high, high, x));
}
// The gradient of input 0 or 1, of which the result is the first, a, wherever it can be.
template <Real V> SHEAF_LANES V Apply(Is<Formula::ChoiceGradient>, V g, V a, V y, V input) {
  return Select(Select(a == y || !IsNumber(a), V(0), V(1)) == input, g, 0);
}
template <class V> SHEAF_LANES V Apply(Is<Formula::Equal>, V a, V b) { return Select(a == b, V(1), 0); }
template <class V> SHEAF_LANES V Apply(Is<Formula::NotEqual>, V a, V b) { return Select(a == b, V(0), 1); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Less>, V a, V b) { return Select(a < b, V(1), 0); }
template <class V> SHEAF_LANES V Apply(Is<Formula::LessOrEqual>, V a, V b) { return Select(a <= b, V(1), 0); }
template <class V> SHEAF_LANES V Apply(Is<Formula::Where>, V condition, V yes, V no) { return Select(condition == 0, no, yes); }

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

// `value` where x is positive, and elsewhere scaled by the slope.
template <Real V> SHEAF_LANES V Apply(Is<Formula::Leak>, V value, V x, V slope) {
  return Select(x <= 0, Apply(Is<Formula::Mask>(), value, slope), value);
}
template <Real V> SHEAF_LANES V NormalCdf(V x) { return Erfc(x * V(-0.70710678118654752)) * V(0.5); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::Gelu>, V x) { return Apply(Is<Formula::Mask>(), x, NormalCdf(x)); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::GeluGradient>, V g, V x) {
  // In float this is the very term that Erfc needs, so it is worked out once.
  const V z = x * V(-0.70710678118654752), square = z * z;
  const V bell = sizeof(LaneOf<V>) == 4 ? Only(square < 60, Decay(square)) : Exp(-square);
  const V density = bell * V(0.39894228040143268);
  return g * (NormalCdf(x) + Apply(Is<Formula::Mask>(), x, density));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Silu>, V x) {
  return Apply(Is<Formula::Mask>(), x, Apply(Is<Formula::Sigmoid>(), x));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::SiluGradient>, V g, V x) {
  const V gate = Apply(Is<Formula::Sigmoid>(), x);
  return g * (gate + Apply(Is<Formula::Mask>(), x, gate * (V(1) - gate)));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::Softplus>, V x) { return Select(x <= 0, 0, x) + Log1p(Exp(-Abs(x))); }
template <Real V> SHEAF_LANES V Apply(Is<Formula::SoftplusGradient>, V g, V x) {
  return g * Apply(Is<Formula::Sigmoid>(), x);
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
  // From the smaller of the two probabilities, which is not rounded to 1.
  const V smaller = Apply(Is<Formula::Sigmoid>(), -Abs(logit));
  return g * Select(logit > 0, (V(1) - target) - smaller, smaller - target);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::HalfDifference>, V a, V b) { return a * V(0.5) - b * V(0.5); }

// `factor` is limit / norm, or 1 if that is more. Where it underflows, the division goes first.
template <Real V> SHEAF_LANES V Apply(Is<Formula::ClipByNorm>, V g, V factor, V shrunk_norm, V limit) {
  return Select(factor < Tiny<V>(), g * V(kShrink) / shrunk_norm * limit, g * factor);
}

// Gradients of reductions. The names of the operands are those of the states in reducers.inc.

template <Real V> SHEAF_LANES V Apply(Is<Formula::WeightedMeanGradient>, V g, V weight, V scale, V total) {
  return Select(total == 0, 0, g * (weight * scale / total));
}
// A mean changes with the weight of x by factor * lift * (x - mean) / 2. The lift is a power of two
// that keeps the factor in range, or 0 for an empty slice.
template <Real V> SHEAF_LANES V Apply(Is<Formula::MeanWeightFactor>, V g, V scale, V total, V lift) {
  const V left = scale / lift;
  return Select(total == 0, 0, Select(left > 1, g * left / total, g / total * left) * 2);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::MeanWeightLift>, V g, V scale, V total) {
  const V far = V(sizeof(LaneOf<V>) == 4 ? 0x1p100 : 0x1p900);
  const V factor = Abs(Apply(Is<Formula::MeanWeightFactor>(), g, scale, total, V(1)));
  const V lift = Select(factor < Tiny<V>() && scale <= 1, Inverse(far), 1);
  return Select(total == 0, 0, Select(factor == Infinity<V>() && IsFinite(g), far, lift));
}
// The mean is y + rest.
template <Real V> SHEAF_LANES V Apply(Is<Formula::MeanWeightGradient>, V factor, V x, V y, V rest, V lift) {
  return factor * Apply(Is<Formula::Mask>(), Apply(Is<Formula::HalfDifference>(), x, y) - rest * V(0.5), lift);
}

template <Real V> SHEAF_LANES V ScaledDeviation(V x, V scale, V pivot, V mean) { return (x * scale - pivot) - mean; }
template <Real V> SHEAF_LANES V Apply(Is<Formula::VarianceFactor>, V g, V squares, V n, V correction) {
  return Select(squares == 0, 0, g / (Select(n > correction, n - correction, 0) * V(0.5)));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::VarianceGradient>, V factor, V x, V scale, V pivot, V mean) {
  const V scaled = ScaledDeviation(x, scale, pivot, mean);
  const V deviation = scaled * Inverse(scale);
  return Select(Tiny<V>() < Abs(deviation) && IsFinite(deviation), factor * deviation, factor * scaled * Inverse(scale));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::StdFactor>, V g, V squares, V n, V correction) {
  const V freedom = Select(n > correction, n - correction, 0);
  return Select(squares == 0, 0, g / (Sqrt(squares) * Sqrt(freedom)));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::StdGradient>, V factor, V x, V scale, V pivot, V mean) {
  return factor * ScaledDeviation(x, scale, pivot, mean);
}
template <Real V> requires(sizeof(LaneOf<V>) == 4)
SHEAF_LANES V Apply(Is<Formula::SeveralGradient>, V even, V factor, V x, V scale, V pivot, V mean) {
  return even + factor * ScaledDeviation(x, scale, pivot, mean);
}

template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSumExpGradient>, V g, V x, V peak, V sum) {
  return Select(Abs(peak) == Infinity<V>() && IsNumber(sum), 0, g * Exp(x - peak) / sum);
}

// `mantissa` and `steps` are the product of the slice without its zeros.
template <Real V> requires(sizeof(LaneOf<V>) == 8)
SHEAF_LANES V Apply(Is<Formula::ProductGradient>, V g, V x, V mantissa, V steps, V zeros) {
  const auto others = Unbounded<V>{mantissa, steps} / Unbounded<V>::Of(Select(x == 0, 1, x));
  return Select(zeros == Select(x == 0, V(1), 0), (others * Unbounded<V>::Of(g)).Rounded(), g * 0);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::NormFactor>, V g, V y, V sum, V p) {
  return Select(y == 0 || y == Infinity<V>(), 0, g * Power(sum, V(1) / p - 1));
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::NormGradient>, V factor, V x, V peak, V p) {
  const V slope = All(p == 2) ? Abs(x) / peak : PowerOfRatio(Abs(x), peak, p - 1);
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
  return y * Apply(Is<Formula::HalfDifference>(), g, g_dot_y) * 2;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSoftmax>, V x, V peak, V log_sum) {
  return BelowPeak(x, peak) - log_sum;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSoftmaxGradient>, V g, V y, V g_sum) {
  return g - Exp(y) * g_sum;
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::SoftmaxOfNumbers>, V x, V peak, V sum) {
  return Select(IsNumber(x), Apply(Is<Formula::Softmax>(), x, peak, sum), 0);
}
template <Real V> SHEAF_LANES V Apply(Is<Formula::LogSoftmaxOfNumbers>, V x, V peak, V log_sum) {
  return Select(IsNumber(x), Apply(Is<Formula::LogSoftmax>(), x, peak, log_sum), -Infinity<V>());
}
// clang-format on

/// For kernels that learn their activation as they run: Add, or a formula that adds and activates.
template <Real V>
SHEAF_LANES V Epilogue(Formula formula, V sum, V addend) {
  using enum Formula;
  return formula == AddAndRectify   ? Apply(Is<AddAndRectify>(), sum, addend)
         : formula == AddAndSigmoid ? Apply(Is<AddAndSigmoid>(), sum, addend)
         : formula == AddAndTanh    ? Apply(Is<AddAndTanh>(), sum, addend)
                                    : sum + addend;
}

/// The gradient before such an activation, from its result.
template <Real V>
SHEAF_LANES V BeforeEpilogue(Formula formula, V g, V y) {
  using enum Formula;
  return formula == AddAndRectify   ? Apply(Is<RectifyGradient>(), g, y)
         : formula == AddAndSigmoid ? Apply(Is<SigmoidGradient>(), g, y)
         : formula == AddAndTanh    ? Apply(Is<TanhGradient>(), g, y)
                                    : g;
}

template <class Tag, class... Operands>
concept Takes = requires(Operands... operands) {
  Apply(Tag(), operands...);
};

/// How many operands a formula takes, or 0 if it is not defined for V.
template <class Tag, class V>
inline constexpr int kArity = Takes<Tag, V>                  ? 1
                              : Takes<Tag, V, V>             ? 2
                              : Takes<Tag, V, V, V>          ? 3
                              : Takes<Tag, V, V, V, V>       ? 4
                              : Takes<Tag, V, V, V, V, V>    ? 5
                              : Takes<Tag, V, V, V, V, V, V> ? 6
                                                             : 0;

// The optimisers' rule. This is included inside the namespace of each CPU target and of the GPU,
// where V is that target's lanes.

#include "sheaf/core/kernel/scaled.inc"

/// A second moment is kept as it is from here up to the largest number, and otherwise as minus its
/// root. Below this, the moments of a dead unit would also decay into subnormal numbers, on which
/// CPUs are very slow.
template <Real V>
SHEAF_LANES V LeastMoment() {
  return V(sizeof(LaneOf<V>) == 4 ? kLeastMoment<float> : kLeastMoment<double>);
}

/// The next root of a second moment, where the moment itself is out of range.
template <Real V>
SHEAF_RARE V NextRoot(V square, V grad, V beta2, V rest2) {
  const V root = Select(square < 0, -square, Sqrt(square));
  const V least = Select(grad == 0, 0, V(sizeof(LaneOf<V>) == 4 ? 0x1p-149 : 0x1p-1074));
  return Larger(Hypotenuse(root * Sqrt(beta2), Abs(grad) * Sqrt(rest2)), least);
}

/// Advances the second moment, and returns its root.
template <Real V>
SHEAF_LANES V AdvanceSquare(const UpdateRule<V>& rule, V grad, V& square) {
  const V before = square;
  square = before * rule.beta2 + grad * (grad * rule.rest2);
  const auto is_small = square < LeastMoment<V>();
  const auto is_plain = V(0) <= before && square < Infinity<V>() && (!is_small || rule.hides > 0);
  square = Select(is_small, 0, square);
  if (All(is_plain)) return Sqrt(square);
  const V root = Select(is_plain, Sqrt(square), NextRoot(before, grad, rule.beta2, rule.rest2));
  const auto fits = LeastMoment<V>() <= root * root && root * root < Infinity<V>();
  square = Select(is_plain, square, Select(fits, root * root, V(0) - root));
  return root;
}

/// Adam's step if `adaptive`, and otherwise SGD's.
template <Real V>
SHEAF_LANES void ApplyUpdate(const UpdateRule<V>& rule, bool adaptive, V rate, V epsilon, V grad,
                             V& value, V& mean, V& square) {
  grad = grad + value * rule.decay;
  mean = mean * rule.beta1 + grad * rule.rest1;
  const V kept = value * rule.shrink;
  if (adaptive) {
    const V root = AdvanceSquare(rule, grad, square);
    value = kept - Select(mean == 0, 0, mean / (root + epsilon)) * rate;
  } else {
    value = kept - (grad * (rule.of_grad * rate) + mean * (rule.of_mean * rate));
  }
  mean = Select(Abs(mean) < LeastMoment<V>() && grad == 0 && value == kept, 0, mean);
}

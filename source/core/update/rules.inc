// The optimisers' rule. This is included inside the namespace of each CPU target and of the GPU,
// where V is that target's lanes.

/// Adam's step if `adaptive`, and otherwise SGD's.
template <Real V>
SHEAF_LANES void ApplyUpdate(const UpdateRule<V>& rule, bool adaptive, V rate, V unbias, V grad,
                             V& value, V& mean, V& square) {
  // The moments of a dead unit decay into subnormal numbers, on which CPUs are very slow.
  const V tiny = sizeof(LaneOf<V>) == 4 ? 0x1p-110 : 0x1p-1000;
  grad = grad + value * rule.decay;
  mean = mean * rule.beta1 + grad * rule.rest1;
  mean = Select(Abs(mean) < tiny, 0, mean);
  if (!adaptive) {
    value = value - (grad * rule.of_grad + mean * rule.of_mean) * rate;
    return;
  }
  square = square * rule.beta2 + grad * grad * rule.rest2;
  square = Select(square < tiny, 0, square);
  value = value * rule.shrink - mean * rate / (Sqrt(square) * unbias + rule.epsilon);
}

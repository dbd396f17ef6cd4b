// Optimisers' rules. This is included inside the namespace of each CPU target and of the GPU, where
// V is that target's lanes.

template <Real V>
SHEAF_LANES void ApplyAdam(const AdamStep<V>& step, V grad, V& value, V& mean, V& square) {
  // The moments of a dead unit decay into subnormal numbers, on which CPUs are very slow.
  const V tiny = sizeof(LaneOf<V>) == 4 ? 0x1p-110 : 0x1p-1000;
  mean = mean * step.beta1 + grad * step.rest1;
  mean = Select(Abs(mean) < tiny, 0, mean);
  square = square * step.beta2 + grad * grad * step.rest2;
  square = Select(square < tiny, 0, square);
  value = value * step.shrink - mean * step.rate / (Sqrt(square) * step.unbias + step.epsilon);
}

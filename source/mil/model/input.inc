// What InputKernel does to a value, over lanes.

/// A value in standard units. A missing one, and any of a feature that was constant, become 0.
template <class V>
SHEAF_LANES V LimitExtremes(V x, V limit, bool compresses) {
  // Even what is compressed must leave room for the network's sums.
  const V largest = 1e12F;
  x = Only(IsNumber(x), x);
  const V held = Select(x > limit, limit, Select(x < -limit, -limit, x));
  if (!compresses || All(x == held)) return held;
  const V excess = Abs(x - held);
  const V growth = Log1p(Select(excess > largest, largest, excess));
  return held + Select(x < V(0), -growth, growth);
}

// Arithmetic whose intermediate values stay in range if its result does. Formulas and reducers
// include this, inside the namespace of each CPU target and of the GPU.

template <Real V>
SHEAF_LANES auto IsFinite(V x) {
  return Abs(x) < Infinity<V>();
}

/// Twice the smallest normal number.
template <Real V>
SHEAF_LANES V Tiny() {
  return V(sizeof(LaneOf<V>) == 4 ? 0x1p-125 : 0x1p-1021);
}

/// 1 / `scale`, for a normal power of two; 0 for infinity.
template <Real V>
SHEAF_LANES V Inverse(V scale) {
  return FlipBits(scale, Infinity<V>()) * V(0.5);
}

/// The power of two that brings `x` into [2, 4), with |x| held between `least` and its inverse.
template <Real V>
SHEAF_LANES V ScaleFor(V x, V least) {
  const V most = Inverse(least);
  const V size = Select(Abs(x) < most, Select(Abs(x) < least, least, Abs(x)), most);
  return FlipBits(KeepBits(size, Infinity<V>()), Infinity<V>());
}

/// sqrt(a^2 + b^2), for numbers that are not negative.
template <Real V>
SHEAF_LANES V Hypotenuse(V a, V b) {
  const V longer = Larger(a, b);
  const V ratio = Select(a == b, 1, Select(a < b, a, b) / longer);
  return longer * Sqrt(ratio * ratio + 1);
}

/// (a / b)^p, for 0 <= a <= b.
template <Real V>
SHEAF_RARE V PowerOfRatio(V a, V b, V p) {
  const V ratio = Select(a == b, 1, a / b);
  const V power = Power(ratio, p);
  const auto underflows = ratio < Tiny<V>() && a > 0 && IsFinite(b);
  return All(!underflows) ? power : Select(underflows, Exp((Log(a) - Log(b)) * p), power);
}

/// The number `mantissa` * 2^(512 `steps`), in doubles.
template <class V>
struct Unbounded {
  static SHEAF_LANES Unbounded Of(V x) { return Unbounded{x, V(0)}.Centred().Centred(); }

  /// Takes one step towards a mantissa between 2^-256 and 2^256.
  SHEAF_LANES Unbounded Centred() const {
    const auto large = Abs(mantissa) > V(0x1p256);
    const auto small = Abs(mantissa) < V(0x1p-256);
    return {mantissa * Select(large, V(0x1p-512), Select(small, V(0x1p512), 1)),
            steps + Select(large, V(1), Select(small, V(-1), 0))};
  }
  SHEAF_LANES Unbounded operator*(const Unbounded& b) const {
    return Unbounded{mantissa * b.mantissa, steps + b.steps}.Centred();
  }
  SHEAF_LANES Unbounded operator/(const Unbounded& b) const {
    return Unbounded{mantissa / b.mantissa, steps - b.steps}.Centred();
  }
  SHEAF_LANES V Rounded() const {
    V x = mantissa;
    for (int k = 0; k < 3; ++k)
      x = x * Select(steps > k, V(0x1p512), Select(steps < -k, V(0x1p-512), 1));
    return x;
  }

  V mantissa, steps;
};

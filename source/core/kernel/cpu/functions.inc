// The elementary functions of the CPU's lanes, which lanes-inl.h includes. Vectors take Highway's,
// and the plain path takes the C library's.

/// Calls the C library for each lane, where Highway has no function or too narrow a range.
template <class V, class Function>
HWY_NOINLINE V EachLane(V a, V b, Function function) {
  LaneOf<V> left[V::kLanes];
  LaneOf<V> right[V::kLanes];
  a.Store(left);
  b.Store(right);
  for (int64_t i = 0; i < V::kLanes; ++i) left[i] = function(left[i], right[i]);
  return V::Load(left);
}

template <class V>
SHEAF_LANES V Remainder(V a, V b) {
  if constexpr (Real<V> && HWY_NATIVE_FMA && V::kLanes > 1) {
    // A small quotient is at most 1 too high, and a fused step leaves an exact rest.
    const V times = hn::Floor((Abs(a) / Abs(b)).raw);
    const V rest = hn::NegMulAdd(times.raw, Abs(b).raw, Abs(a).raw);
    if (All(times < 0x1p22 && Abs(b) < Infinity<V>()))
      return SetBits(rest + Only(rest < 0, Abs(b)), KeepBits(a, V(-0.0)));
  }
  return EachLane(a, b, [](auto dividend, auto divisor) {
    if constexpr (Real<V>) {
      return std::fmod(dividend, divisor);
    } else {
      return dividend % divisor;
    }
  });
}

#if HWY_TARGET == HWY_SCALAR

// clang-format off
template <Real V> SHEAF_LANES V Exp(V x) { return std::exp(x.raw.raw); }
template <Real V> SHEAF_LANES V Decay(V x) { return std::exp(-x.raw.raw); }
template <Real V> SHEAF_LANES V Log(V x) { return std::log(x.raw.raw); }
template <Real V> SHEAF_LANES V Log1p(V x) { return std::log1p(x.raw.raw); }
template <Real V> SHEAF_LANES V Tanh(V x) { return std::tanh(x.raw.raw); }
template <Real V> SHEAF_LANES V Sin(V x) { return std::sin(x.raw.raw); }
template <Real V> SHEAF_LANES V Cos(V x) { return std::cos(x.raw.raw); }
template <Real V> SHEAF_LANES V Round(V x) { return std::nearbyint(x.raw.raw); }
template <Real V> SHEAF_LANES V Floor(V x) { return std::floor(x.raw.raw); }
template <Real V> SHEAF_LANES V Erfc(V x) { return std::erfc(x.raw.raw); }
template <Real V> SHEAF_LANES V ExactPower(V base, V exponent) { return std::pow(base.raw.raw, exponent.raw.raw); }
template <Real V> SHEAF_LANES V Power(V base, V exponent) { return ExactPower(base, exponent); }
// clang-format on

#else

/// To the nearest whole number, and ties to the even one.
template <Real V>
SHEAF_LANES V Round(V x) {
  return hn::Round(x.raw);
}

template <Real V>
SHEAF_LANES V Floor(V x) {
  return hn::Floor(x.raw);
}

// Highway's functions hold only for finite arguments in range, so the rest is put right here.

template <Real V>
SHEAF_LANES V Exp(V x) {
  const V overflows = sizeof(LaneOf<V>) == 4 ? 89 : 710;
  const V y = hn::Exp(typename V::Tag(), Select(x < overflows, x, overflows).raw);
  return Select(IsNumber(x), y, x);
}

/// exp(-x) for an x that is not negative, as a term beside 1: its error is small absolutely.
template <Real V>
SHEAF_LANES V Decay(V x) {
  const typename V::Tag tag;
  if constexpr (sizeof(LaneOf<V>) == 8) {
    return Select(IsNumber(x), hn::Exp(tag, (-x).raw), x);
  } else {
    // exp(-x) = 2^n * 2^r. Adding kRound leaves the biased exponent of 2^n in the lowest bits.
    constexpr float kRound = 0x1.8p23F + 127;
    x = Select(x > 60, 60, x);
    const V rounded = x * -std::numbers::log2e + kRound;
    const V r = x * -std::numbers::log2e + (V(kRound) - rounded);
    // A minimax fit of 2^r, within 1e-7 for |r| <= 1/2, in pairs that do not wait for each other.
    const V high = r * 0.00132647273 + 0.0096715127;
    const V middle = r * 0.0555073374 + 0.240222421;
    const V low = r * 0.693146978 + 1;
    const V square = r * r;
    const auto power =
        hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(tag)>(), rounded.raw));
    return ((high * square + middle) * square + low) * V(hn::BitCast(tag, power));
  }
}

/// Corrects `y`, the logarithm of `x`, where `x` is not positive and finite.
template <Real V>
SHEAF_LANES V MendLog(V x, V y) {
  const V nan = std::numeric_limits<LaneOf<V>>::quiet_NaN();
  return Select(x > 0, Select(x < Infinity<V>(), y, x), Select(x == 0, -Infinity<V>(), nan));
}

template <Real V>
SHEAF_LANES V Log(V x) {
  return MendLog<V>(x, hn::Log(typename V::Tag(), x.raw));
}

template <Real V>
SHEAF_LANES V Log1p(V x) {
  return MendLog<V>(x + 1, hn::Log1p(typename V::Tag(), x.raw));
}

template <Real V>
SHEAF_LANES V Tanh(V x) {
  return Select(IsNumber(x), hn::Tanh(typename V::Tag(), x.raw), x);
}

/// Up to here Highway's sine and cosine keep their accuracy near their zeros.
inline constexpr int kLargestAngle = 100;

template <Real V>
SHEAF_LANES V Sin(V x) {
  const auto near = Abs(x) < kLargestAngle;
  const V y = hn::Sin(typename V::Tag(), Select(near, x, 0).raw);
  return All(near) ? y : Select(near, y, EachLane(x, x, [](auto a, auto) { return std::sin(a); }));
}

template <Real V>
SHEAF_LANES V Cos(V x) {
  const auto near = Abs(x) < kLargestAngle;
  const V y = hn::Cos(typename V::Tag(), Select(near, x, 0).raw);
  return All(near) ? y : Select(near, y, EachLane(x, x, [](auto a, auto) { return std::cos(a); }));
}

/// In float, Abramowitz and Stegun's formula 7.1.26, whose error is below 1.5e-7.
template <Real V>
SHEAF_LANES V Erfc(V x) {
  if constexpr (sizeof(LaneOf<V>) == 8) {
    return EachLane(x, x, [](double a, double) { return std::erfc(a); });
  } else {
    const V t = V(1) / (Abs(x) * 0.3275911 + 1);
    const V square = t * t;
    const V high = square * 1.061405429 + (t * -1.453152027 + 1.421413741);
    const V series = high * square + (t * -0.284496736 + 0.254829592);
    const V tail = series * (t * Only(x * x < 60, Decay(x * x)));
    return Select(x < 0, V(2) - tail, tail);
  }
}

/// C's pow. Floats go through the logarithm in double.
template <Real V>
SHEAF_RARE V ExactPower(V base, V exponent) {
  const auto each = [&] {
    return EachLane(base, exponent, [](auto a, auto b) { return std::pow(a, b); });
  };
  if constexpr (sizeof(LaneOf<V>) == 8) {
    return each();
  } else {
    using Wide = Pack<double>;
    const auto usual =
        Abs(base) < Infinity<V>() && Abs(exponent) < Infinity<V>() &&
        (base > 0 || (base < 0 && Floor(exponent) == exponent) || (base == 0 && exponent > 0));
    float sizes[V::kLanes];
    float exponents[V::kLanes];
    Select(usual && Abs(base) > 0, Abs(base), 1).Store(sizes);
    Select(usual, exponent, 1).Store(exponents);
    for (const int64_t half : {int64_t{0}, Wide::kLanes}) {
      const Wide log =
          Wide(hn::Log(Wide::Tag(), Wide::Load(sizes + half).raw)) * Wide::Load(exponents + half);
      Exp(Select(log < -200, -200, log)).Store(sizes + half);
    }
    const auto is_odd = Floor(exponent) == exponent && !(Floor(exponent * 0.5) * 2 == exponent);
    const V power =
        SetBits(Select(base == 0, 0, V::Load(sizes)), Select(is_odd, KeepBits(base, V(-0.0F)), 0));
    return All(usual) ? power : Select(usual, power, each());
  }
}

/// Quicker, for a base that is not negative.
template <Real V>
SHEAF_LANES V Power(V base, V exponent) {
  return Select(base == 1 || exponent == 0, 1, Exp(Log(base) * exponent));
}

#endif

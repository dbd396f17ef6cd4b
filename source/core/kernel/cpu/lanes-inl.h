// The CPU's lanes: a Highway vector that reads like a number. Formulas and reducers are written
// against this vocabulary, which cuda/lanes.cuh provides for plain numbers. Highway includes this
// file once for each target, hence the toggled guard.
#if defined(SHEAF_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHEAF_LANES_INL
#undef SHEAF_LANES_INL
#else
#define SHEAF_LANES_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#define SHEAF_LANES HWY_INLINE
#define SHEAF_RARE HWY_NOINLINE

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The outcome of a comparison, in each lane.
template <class T>
struct Mask {
  SHEAF_LANES Mask operator&&(Mask b) const { return {hn::And(raw, b.raw)}; }
  SHEAF_LANES Mask operator||(Mask b) const { return {hn::Or(raw, b.raw)}; }
  SHEAF_LANES Mask operator!() const { return {hn::Not(raw)}; }

  hn::Mask<hn::ScalableTag<T>> raw;
};

template <class T>
struct Pack {
  using Lane = T;
  using Tag = hn::ScalableTag<T>;
  static constexpr int64_t kLanes = hn::MaxLanes(Tag());

  Pack() = default;
  SHEAF_LANES Pack(hn::Vec<Tag> vector) : raw(vector) {}
  template <class U, std::enable_if_t<std::is_arithmetic_v<U>, int> = 0>
  SHEAF_LANES Pack(U number) : raw(hn::Set(Tag(), static_cast<T>(number))) {}

  /// Reads `count` elements, converting them; the other lanes are 0 and their memory is not
  /// touched.
  template <class Stored>
  static SHEAF_LANES Pack Load(const Stored* from, int64_t count = kLanes) {
    const hn::Rebind<Stored, Tag> tag;
    const auto stored = count >= kLanes ? hn::LoadU(tag, from) : LoadSome(tag, from, count);
    if constexpr (std::is_same_v<Stored, T>) {
      return stored;
    } else {
      return hn::PromoteTo(Tag(), stored);
    }
  }

  static SHEAF_LANES Pack Load(const bool* from, int64_t count = kLanes) {
    const hn::Rebind<uint8_t, Tag> tag;
    const auto* const bytes = reinterpret_cast<const uint8_t*>(from);
    const auto words =
        hn::PromoteTo(hn::Rebind<int32_t, Tag>(),
                      count >= kLanes ? hn::LoadU(tag, bytes) : LoadSome(tag, bytes, count));
    if constexpr (std::is_same_v<T, int32_t>) {
      return words;
    } else {
      return hn::PromoteTo(Tag(), words);
    }
  }

  SHEAF_LANES void Store(bool* to, int64_t count = kLanes) const {
    Store(reinterpret_cast<uint8_t*>(to), count);
  }

  /// Writes the first `count` lanes, converting them.
  template <class Stored>
  SHEAF_LANES void Store(Stored* to, int64_t count = kLanes) const {
    [[maybe_unused]] const hn::Rebind<Stored, Tag> tag;
    if constexpr (std::is_same_v<Stored, T>) {
      StoreSome(tag, raw, to, count);
    } else {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
      // These targets' DemoteTo can turn an infinity into the largest float.
      T lanes[kLanes];
      Store(lanes);
      std::copy_n(lanes, std::min(count, kLanes), to);
#else
      StoreSome(tag, hn::DemoteTo(tag, raw), to, count);
#endif
    }
  }

  static SHEAF_LANES Mask<T> First(int64_t count) { return {hn::FirstN(Tag(), count)}; }
  static SHEAF_LANES Pack Iota() { return hn::Iota(Tag(), 0); }

  SHEAF_LANES Pack operator+(Pack b) const { return hn::Add(raw, b.raw); }
  SHEAF_LANES Pack operator-(Pack b) const { return hn::Sub(raw, b.raw); }
  SHEAF_LANES Pack operator/(Pack b) const { return hn::Div(raw, b.raw); }
  SHEAF_LANES Pack operator-() const { return hn::Neg(raw); }
  SHEAF_LANES Pack operator*(Pack b) const {
    if constexpr (std::is_integral_v<T>) {
      // Highway 1.0 has no 64-bit product, and signed overflow must wrap.
      T left[kLanes];
      T right[kLanes];
      Store(left);
      b.Store(right);
      for (int64_t i = 0; i < kLanes; ++i) __builtin_mul_overflow(left[i], right[i], &left[i]);
      return Load(left);
    } else {
      return hn::Mul(raw, b.raw);
    }
  }

  SHEAF_LANES Mask<T> operator==(Pack b) const { return {hn::Eq(raw, b.raw)}; }
  SHEAF_LANES Mask<T> operator<(Pack b) const { return {hn::Lt(raw, b.raw)}; }
  SHEAF_LANES Mask<T> operator>(Pack b) const { return b < *this; }
  SHEAF_LANES Mask<T> operator<=(Pack b) const {
    if constexpr (std::is_integral_v<T>) {
      return !(b < *this);
    } else {
      return {hn::Le(raw, b.raw)};
    }
  }

  hn::Vec<Tag> raw;

 private:
  template <class D>
  static SHEAF_LANES void StoreSome(D tag, hn::Vec<D> vector, hn::TFromD<D>* to, int64_t count) {
    if (count >= kLanes) return hn::StoreU(vector, tag, to);
#if HWY_TARGET <= HWY_AVX3
    hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
#else
    hn::TFromD<D> lanes[kLanes];
    hn::StoreU(vector, tag, lanes);
    for (int64_t i = 0; i < kLanes; ++i) {
      if (i < count) to[i] = lanes[i];
    }
#endif
  }

  template <class D>
  static SHEAF_LANES hn::Vec<D> LoadSome(D tag, const hn::TFromD<D>* from, int64_t count) {
#if HWY_TARGET == HWY_AVX2 && !HWY_IS_ASAN
    // AMD does not promise that a masked lane cannot fault, but one on the same page cannot.
    constexpr uintptr_t kPage = 4096;
    if (HWY_LIKELY(count > 0 &&
                   reinterpret_cast<uintptr_t>(from) % kPage <= kPage - sizeof(hn::Vec<D>))) {
      return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
    }
#endif
#if HWY_MEM_OPS_MIGHT_FAULT
    hn::TFromD<D> lanes[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : 0;
    return hn::LoadU(tag, lanes);
#else
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#endif
  }
};

template <class V>
using LaneOf = typename V::Lane;

template <class V>
concept Real = std::is_floating_point_v<LaneOf<V>>;

/// A parameter that also takes a plain number.
template <class T>
using Like = std::type_identity_t<Pack<T>>;

template <class T>
SHEAF_LANES Pack<T> Select(Mask<T> condition, Like<T> yes, Like<T> no) {
  return hn::IfThenElse(condition.raw, yes.raw, no.raw);
}

template <class T>
SHEAF_LANES bool All(Mask<T> condition) {
  return hn::AllTrue(hn::ScalableTag<T>(), condition.raw);
}

/// The even and the odd lanes of `low` followed by `high`.
template <class V>
SHEAF_LANES void Unzip(V low, V high, V& even, V& odd) {
#if HWY_TARGET == HWY_SCALAR
  even = low;
  odd = high;
#else
  even = hn::ConcatEven(typename V::Tag(), high.raw, low.raw);
  odd = hn::ConcatOdd(typename V::Tag(), high.raw, low.raw);
#endif
}

/// Lane j of vector i becomes lane i of vector j.
template <class V>
SHEAF_LANES void Transpose(V (&square)[V::kLanes]) {
  constexpr int64_t kHalf = V::kLanes / 2;
#pragma GCC unroll 4
  for (int64_t round = 1; round < V::kLanes; round *= 2) {
    V next[V::kLanes];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kHalf; ++i) {
#if HWY_TARGET == HWY_AVX2
      // Moves between the halves of a vector are slow here, so only the last round makes them.
      const typename V::Tag tag;
      if (2 * round == V::kLanes) {
        next[i] = hn::ConcatLowerLower(tag, square[kHalf + i].raw, square[i].raw);
        next[kHalf + i] = hn::ConcatUpperUpper(tag, square[kHalf + i].raw, square[i].raw);
      } else {
        const int64_t first = i + i / (kHalf / 2) * (kHalf / 2);
        next[2 * i] = hn::InterleaveLower(tag, square[first].raw, square[first + kHalf / 2].raw);
        next[2 * i + 1] =
            hn::InterleaveUpper(tag, square[first].raw, square[first + kHalf / 2].raw);
      }
#else
      Unzip(square[2 * i], square[2 * i + 1], next[i], next[kHalf + i]);
#endif
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < V::kLanes; ++i) square[i] = next[i];
  }
}

template <Real V>
SHEAF_LANES V Infinity() {
  return std::numeric_limits<LaneOf<V>>::infinity();
}

/// Minus infinity, or the smallest integer.
template <class V>
SHEAF_LANES V Lowest() {
  using Limits = std::numeric_limits<LaneOf<V>>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

template <class V>
SHEAF_LANES V FlipBits(V x, V bits) {
  return hn::Xor(x.raw, bits.raw);
}

template <class V>
SHEAF_LANES V KeepBits(V x, V bits) {
  return hn::And(x.raw, bits.raw);
}

template <class V>
SHEAF_LANES auto IsNumber(V x) {
  return x == x;  // NOLINT(misc-redundant-expression): false for NaN.
}

/// The larger one, or NaN if either is.
template <class V>
SHEAF_LANES V Larger(V a, V b) {
  return Select(b <= a || !IsNumber(a), a, b);
}

template <Real V>
SHEAF_LANES V Abs(V x) {
  return hn::Abs(x.raw);
}

template <Real V>
SHEAF_LANES V Sqrt(V x) {
  return hn::Sqrt(x.raw);
}

/// 1 / n for a count; the GPU's may be off in the last place.
template <Real V>
SHEAF_LANES V Reciprocal(V n) {
  return V(1) / n;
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

/// To the nearest whole number, and ties to the even one.
template <Real V>
SHEAF_LANES V Round(V x) {
#if HWY_TARGET == HWY_SCALAR
  return std::nearbyint(x.raw.raw);  // Highway's own goes through Int32.
#else
  return hn::Round(x.raw);
#endif
}

template <Real V>
SHEAF_LANES V Floor(V x) {
  return hn::Floor(x.raw);
}

/// In float, Abramowitz and Stegun's formula 7.1.26, whose error is below 1.5e-7.
template <Real V>
SHEAF_LANES V Erfc(V x) {
  if constexpr (sizeof(LaneOf<V>) == 8) {
    return EachLane(x, x, [](double a, double) { return std::erfc(a); });
  } else {
    const V t = V(1) / (Abs(x) * 0.3275911 + 1);
    const V series = ((((t * 1.061405429 - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t +
                      0.254829592) *
                     t;
    const V tail = series * Exp(-x * x);
    return Select(x < 0, V(2) - tail, tail);
  }
}

/// C's pow.
template <Real V>
SHEAF_LANES V ExactPower(V base, V exponent) {
  return EachLane(base, exponent, [](auto a, auto b) { return std::pow(a, b); });
}

/// Quicker, for a base that is not negative.
template <Real V>
SHEAF_LANES V Power(V base, V exponent) {
  return Select(base == 1 || exponent == 0, 1, Exp(Log(base) * exponent));
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

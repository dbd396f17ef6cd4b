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
#include <cstring>
#include <limits>
#include <numbers>
#include <type_traits>

#include "sheaf/tensor/cpu/cache_line.h"
#include "sheaf/tensor/half.h"

#define SHEAF_LANES HWY_INLINE
#define SHEAF_RARE HWY_NOINLINE
#define SHEAF_IN_LANES __attribute__((always_inline))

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
  template <class U, std::enable_if_t<std::is_arithmetic_v<Widened<U>>, int> = 0>
  SHEAF_LANES Pack(U number) : raw(hn::Set(Tag(), static_cast<T>(number))) {}

  /// Reads `count` elements, at least one, converting them; the other lanes are 0 and their memory
  /// is not touched.
  template <class Stored>
  static SHEAF_LANES Pack Load(const Stored* from, int64_t count = kLanes) {
    const hn::Rebind<Stored, Tag> tag;
    const auto stored = LoadSome(tag, from, count);
    if constexpr (std::is_same_v<Stored, T>) {
      return stored;
    } else {
      return hn::PromoteTo(Tag(), stored);
    }
  }

  static SHEAF_LANES Pack Load(const Truth* from, int64_t count = kLanes) {
    const hn::Rebind<uint8_t, Tag> tag;
    const auto* const bytes = reinterpret_cast<const uint8_t*>(from);
    const auto words = hn::PromoteTo(hn::Rebind<int32_t, Tag>(),
                                     hn::Min(LoadSome(tag, bytes, count), hn::Set(tag, 1)));
    if constexpr (std::is_same_v<T, int32_t>) {
      return words;
    } else if constexpr (std::is_same_v<T, float>) {
      return hn::ConvertTo(Tag(), words);
    } else {
      return hn::PromoteTo(Tag(), words);
    }
  }

  SHEAF_LANES void Store(Truth* to, int64_t count = kLanes) const {
    Store(reinterpret_cast<uint8_t*>(to), count);
  }

  /// Writes the first `count` lanes, converting them. Never write more than is meant and count on a
  /// later store to mend it: GCC reorders such stores, as test/toolchains/overlap.cpp shows.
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
  /// Whether one instruction reads some lanes of `Stored` and leaves the others' memory alone.
  /// Highway is wary of AVX2's on AMD's chips, but compilers rely on it for them too.
  template <class Stored>
  static constexpr bool kHasMasks = HWY_TARGET <= HWY_AVX3 ||
                                    (HWY_TARGET == HWY_AVX2 && sizeof(Stored) >= 4 && !HWY_IS_ASAN);

  template <class D>
  static SHEAF_LANES void StoreSome(D tag, hn::Vec<D> vector, hn::TFromD<D>* to, int64_t count) {
    if (kLanes == 1 || count >= kLanes) return hn::StoreU(vector, tag, to);
    // In halving parts, as a masked store is slow on AMD's chips.
    hn::TFromD<D> lanes[kLanes];
    hn::StoreU(vector, tag, lanes);
#pragma GCC unroll 4
    for (int64_t part = kLanes / 2; part > 0; part /= 2) {
      const int64_t done = count & (kLanes - 2 * part);
      if (count & part) std::memcpy(to + done, lanes + done, part * sizeof(*to));
    }
  }

  template <class D>
  static SHEAF_LANES hn::Vec<D> LoadSome(D tag, const hn::TFromD<D>* from, int64_t count) {
    if (kLanes == 1 || count >= kLanes) return hn::LoadU(tag, from);
    if constexpr (kHasMasks<hn::TFromD<D>>) {
      return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
    } else {
      return LoadEach(tag, from, count);
    }
  }

  template <class D>
  static SHEAF_RARE hn::Vec<D> LoadEach(D tag, const hn::TFromD<D>* from, int64_t count) {
    hn::TFromD<D> lanes[kLanes] = {};
    std::copy_n(from, std::min(count, kLanes), lanes);
    return hn::LoadU(tag, lanes);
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

/// `x` where the condition holds, and elsewhere 0.
template <class T>
SHEAF_LANES Pack<T> Only(Mask<T> condition, Like<T> x) {
  return hn::IfThenElseZero(condition.raw, x.raw);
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
SHEAF_LANES V SetBits(V x, V bits) {
  return hn::Or(x.raw, bits.raw);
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
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  // For equals and for NaN, this instruction gives its second argument.
  return Select(IsNumber(b), V(hn::Max(b.raw, a.raw)), b);
#else
  return Select(a < b || !IsNumber(b), b, a);
#endif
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

#include "sheaf/core/kernel/cpu/functions.inc"

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

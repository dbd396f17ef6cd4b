// The GPU's lanes are plain numbers. This gives them the vocabulary of cpu/lanes-inl.h.
#pragma once

#include <cuda/std/limits>
#include <type_traits>

#include "sheaf/tensor/half.h"

#define SHEAF_LANES __device__ __forceinline__
#define SHEAF_RARE __device__ __noinline__
#define SHEAF_IN_LANES

namespace sheaf::detail::cuda {

template <class V>
using LaneOf = V;

template <class V>
concept Real = std::is_floating_point_v<V>;

/// One of `yes` and `no` may be an integer literal.
template <class A, class B>
SHEAF_LANES auto Select(bool condition, A yes, B no) {
  using V = std::common_type_t<A, B>;
  return condition ? static_cast<V>(yes) : static_cast<V>(no);
}

/// `x` where the condition holds, and elsewhere 0.
template <class V>
SHEAF_LANES V Only(bool condition, V x) {
  return condition ? x : 0;
}

SHEAF_LANES bool All(bool condition) { return condition; }

template <Real V>
SHEAF_LANES V Infinity() {
  return ::cuda::std::numeric_limits<V>::infinity();
}

template <class V>
SHEAF_LANES V Lowest() {
  using Limits = ::cuda::std::numeric_limits<V>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::min();
}

/// The bits of a number, as an integer of its size.
template <class V>
SHEAF_LANES auto BitsIn(V x) {
  return BitCast<std::conditional_t<sizeof(V) == 4, uint32_t, uint64_t>>(x);
}

// clang-format off
template <class V> SHEAF_LANES V FlipBits(V x, V bits) { return BitCast<V>(BitsIn(x) ^ BitsIn(bits)); }
template <class V> SHEAF_LANES V SetBits(V x, V bits) { return BitCast<V>(BitsIn(x) | BitsIn(bits)); }
template <class V> SHEAF_LANES V KeepBits(V x, V bits) { return BitCast<V>(BitsIn(x) & BitsIn(bits)); }
// clang-format on

template <class V>
SHEAF_LANES bool IsNumber(V x) {
  return x == x;
}

template <class V>
SHEAF_LANES V Larger(V a, V b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<V, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return b <= a || !IsNumber(a) ? a : b;
}

// These two are single instructions, as they need no subnormal numbers.
SHEAF_LANES float Decay(float x) {
  x *= -1.44269504F;
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

SHEAF_LANES float Reciprocal(float n) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(n));
  return n;
}

/// A third of the work of CUDA's. The polynomial is a least-squares fit of erfc(x) exp(x^2) / t,
/// and is within 2e-7 of it until erfc underflows.
SHEAF_LANES float Erfc(float x) {
  constexpr float kFit[] = {0.0423195474F, -0.145427138F, 0.0943590477F,
                            0.0763366669F, 0.0876043811F, 0.190137669F,
                            0.202695966F,  0.226333499F,  0.225640431F};
  const float t = Reciprocal(1 + 0.4F * fabsf(x));
  float sum = 0;
#pragma unroll
  for (const float coefficient : kFit) sum = sum * t + coefficient;
  const float tail = sum * t * Decay(x * x);
  return x < 0 ? 2 - tail : tail;
}

SHEAF_LANES double Decay(double x) { return exp(-x); }

SHEAF_LANES double Reciprocal(double n) { return 1 / n; }

// clang-format off
template <Real V> SHEAF_LANES V Abs(V x) { return fabs(x); }
template <Real V> SHEAF_LANES V Sqrt(V x) { return sqrt(x); }
template <Real V> SHEAF_LANES V Exp(V x) { return exp(x); }
template <Real V> SHEAF_LANES V Log(V x) { return log(x); }
template <Real V> SHEAF_LANES V Log1p(V x) { return log1p(x); }
template <Real V> SHEAF_LANES V Tanh(V x) { return tanh(x); }
template <Real V> SHEAF_LANES V Round(V x) { return rint(x); }
template <Real V> SHEAF_LANES V Floor(V x) { return floor(x); }
// Out of line, as these are long.
template <Real V> SHEAF_RARE V Sin(V x) { return sin(x); }
template <Real V> SHEAF_RARE V Cos(V x) { return cos(x); }
template <class V> SHEAF_RARE V AnyRemainder(V a, V b) {
  if constexpr (Real<V>) return fmod(a, b);
  else return a % b;
}
template <class V> SHEAF_LANES V Remainder(V a, V b) {
  if constexpr (Real<V>) {
    // A small quotient is at most 1 too high, and a fused step leaves an exact rest.
    const V times = floor(fabs(a) / fabs(b)), rest = fma(-times, fabs(b), fabs(a));
    if (times < V(0x1p22) && isfinite(b)) return copysign(rest < 0 ? rest + fabs(b) : rest, a);
  }
  return AnyRemainder(a, b);
}
inline SHEAF_RARE double Erfc(double x) { return erfc(x); }
template <Real V> SHEAF_RARE V Power(V base, V exponent) { return pow(base, exponent); }
template <Real V> SHEAF_LANES V ExactPower(V base, V exponent) { return Power(base, exponent); }
// clang-format on

}  // namespace sheaf::detail::cuda

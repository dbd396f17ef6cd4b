// The 16-bit floats. They only hold values; arithmetic on them is done in float.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sheaf/tensor/shared.h"
#include "sheaf/tensor/truth.h"

namespace sheaf::detail {

template <class To, class From>
SHEAF_SHARED To BitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// IEEE 754's binary16, with 5 bits of exponent.
struct Binary16 {
  static SHEAF_SHARED float Decode(uint16_t bits) {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    // A subnormal is read with the smallest exponent, and its implied 1 is then taken away.
    const uint32_t size = bits & 0x7fffU;
    const uint32_t tiny = -uint32_t{size < 0x400};
    const uint32_t special = -uint32_t{size >= 0x7c00};
    const uint32_t wide = (size << 13) + (112U << 23) + (special & 112U << 23) + (tiny & 1U << 23);
    const float value = BitCast<float>(wide) - BitCast<float>(tiny & 113U << 23);
    return BitCast<float>(BitCast<uint32_t>(value) | (bits & 0x8000U) << 16);
#endif
  }

  static SHEAF_SHARED uint16_t Encode(float value) {
#ifdef __CUDA_ARCH__
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    const auto bits = BitCast<uint32_t>(value);
    const auto size = static_cast<int32_t>(bits & 0x7fffffff);
    // The last place of 0.5 is that of the subnormals, so the addition does their rounding.
    const int32_t subnormal = BitCast<int32_t>(BitCast<float>(size) + 0.5F) - (126 << 23);
    const int32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    const int32_t tiny = -int32_t{size < 113 << 23};
    const int32_t rounded = (subnormal & tiny) | (normal & ~tiny);
    const int32_t nan = int32_t{size > 0x7f800000} << 9;
    return static_cast<uint16_t>((rounded < 0x7c00 ? rounded : 0x7c00) | nan |
                                 (bits >> 16 & 0x8000));
#endif
  }
};

/// The upper half of a float.
struct Brain16 {
  static SHEAF_SHARED float Decode(uint16_t bits) { return BitCast<float>(uint32_t{bits} << 16); }

  static SHEAF_SHARED uint16_t Encode(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#else
    const auto bits = BitCast<uint32_t>(value);
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return static_cast<uint16_t>(is_nan ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
  }
};

template <class Format>
struct Half {
  Half() = default;
  SHEAF_SHARED explicit Half(float value) : bits(Format::Encode(value)) {}

  /// Rounds once: an inexact step to float goes to the odd neighbour, which is never a tie.
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  SHEAF_SHARED explicit Half(T number) {
    const auto exact = static_cast<double>(number);
    const auto near = static_cast<float>(exact);
    const bool went_out = exact < 0 ? near < exact : near > exact;
    const bool inexact = near < exact || near > exact;
    bits = Format::Encode(BitCast<float>((BitCast<uint32_t>(near) - went_out) | inexact));
  }

  SHEAF_SHARED explicit operator float() const { return Format::Decode(bits); }

  uint16_t bits;
};

using Float16 = Half<Binary16>;
using BFloat16 = Half<Brain16>;

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The type in which a stored `T` is computed.
template <class T>
using Widened =
    std::conditional_t<kIsHalf<T>, float, std::conditional_t<std::is_same_v<T, Truth>, bool, T>>;

}  // namespace sheaf::detail

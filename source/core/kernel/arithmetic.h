// Arithmetic for kernels, mostly on indices.
#pragma once

#include <bit>
#include <cstdint>

#include "sheaf/core/kernel/launch.h"

namespace sheaf::detail {

/// What can overflow is kept a second time, scaled by this.
inline constexpr double kShrink = 0x1p-64;

SHEAF_SHARED constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class T>
SHEAF_SHARED constexpr T Least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SHEAF_SHARED constexpr T Greatest(T a, T b) {
  return a < b ? b : a;
}

constexpr int64_t PowerOfTwoAtLeast(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}

/// The number of bits that the numbers in [0, n) need.
constexpr int BitsFor(int64_t n) {
  return n <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<uint64_t>(n - 1)));
}

SHEAF_SHARED int CountBits(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

inline bool IsAligned(const void* address, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

/// Divides numbers that are not negative by a fixed one, with a multiplication and a shift.
class Divider {
 public:
  Divider() = default;
  /// A divisor of 0, which an empty tensor can give, is taken as 1.
  explicit Divider(int64_t divisor)
      : divisor_(Greatest<int64_t>(divisor, 1)), shift_(BitsFor(divisor)) {
    const auto excess = static_cast<__uint128_t>((uint64_t{1} << shift_) - divisor_);
    magic_ = static_cast<uint64_t>((excess << 64) / divisor_) + 1;
  }

  SHEAF_SHARED int64_t divisor() const { return divisor_; }

  SHEAF_SHARED friend int64_t operator/(int64_t n, const Divider& by) {
#ifdef __CUDA_ARCH__
    const uint64_t high = __umul64hi(n, by.magic_);
#else
    const auto high = static_cast<uint64_t>(static_cast<__uint128_t>(n) * by.magic_ >> 64);
#endif
    return static_cast<int64_t>((high + n) >> by.shift_);
  }

 private:
  int64_t divisor_ = 1;
  int shift_ = 0;
  uint64_t magic_ = 1;
};

}  // namespace sheaf::detail

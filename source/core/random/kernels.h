// Element i of a random tensor is a hash of i and the tensor's key, so elements can be made in any
// order. The hash is the output function of SplitMix64 (Steele, Lea and Flood).
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/core/segment/layout.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

inline constexpr uint64_t kRandomStep = 0x9e3779b97f4a7c15;

SHEAF_SHARED uint64_t Scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The top bits as a number in [0, 1): as many as T holds, so that none rounds up to 1.
template <class T>
SHEAF_SHARED T Fraction(uint64_t bits) {
  constexpr int kDigits = sizeof(T) == 4 ? 24 : 53;
  using Whole = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  return static_cast<T>(static_cast<Whole>(bits >> (64 - kDigits))) / (int64_t{1} << kDigits);
}

/// Fractions, or with `is_mask` the factors of dropout at that `rate`.
struct UniformKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      const uint64_t bits = Scramble(key + i * kRandomStep);
      out[i] = is_mask ? kept * static_cast<T>(bits >> 1 >= dropped_below) : Fraction<T>(bits);
    }
    T* out;
    bool is_mask;
    uint64_t key;
    uint64_t dropped_below;
    T kept;
  };

  void operator()(const auto& loop) const {
    VisitFloat(dtype, [&]<class T>(T) {
      loop(count, Body<T>{static_cast<T*>(out), is_mask, key, static_cast<uint64_t>(rate * 0x1p63),
                          static_cast<T>(rate < 1 ? 1 / (1 - rate) : 0)});
    });
  }

  void* out;
  DataType dtype;
  int64_t count;
  uint64_t key;
  bool is_mask;
  double rate;
};

/// Box and Muller's transform of an element's hash, which gives the radius, and of the hash of
/// that, which gives the angle.
struct NormalKernel {
  void* out;
  DataType dtype;
  int64_t count;
  uint64_t key;
};

void RunOnCpu(const NormalKernel& kernel);
void RunOnCuda(Device device, const NormalKernel& kernel);

/// Draws from the `range` integers from `low` on. Two hashes make 128 bits, so that none of them is
/// favoured by more than 2^-64 of its share.
struct IntegersKernel {
  static SHEAF_SHARED uint64_t HighProduct(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
#endif
  }

  SHEAF_SHARED void operator()(int64_t i) const {
    const uint64_t bits = Scramble(key + i * kRandomStep);
    const uint64_t carried = HighProduct(Scramble(bits), range);
    const uint64_t above = HighProduct(bits, range) + (bits * range + carried < carried ? 1 : 0);
    out.Set(i, static_cast<int64_t>(above + low));
  }
  template <std::invocable<int64_t, IntegersKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(count, *this, 4);
  }

  Indices out;
  int64_t count;
  uint64_t key, low, range;
};

}  // namespace sheaf::detail

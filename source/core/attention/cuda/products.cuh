// A warp's two kinds of product on tensor cores, of matrices in shared memory. A float is split
// into two TF32 numbers, and three products of those keep about 21 bits.
#pragma once

#include "sheaf/core/kernel/cuda/instructions.cuh"
#include "sheaf/core/kernel/cuda/warp.cuh"

namespace sheaf::detail::cuda {

/// 16 rows of so many columns, laid out as AddProducts does each 8 of them.
template <int kColumns>
struct Strip {
  /// Calls `visit(at[n][i], half, n, i)` for this lane's elements, which are in row g + 8 half.
  template <class Visitor>
  __device__ __forceinline__ void ForEach(const Visitor& visit) {
#pragma unroll
    for (int n = 0; n < kColumns / 8; ++n) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(at[n][i], i / 2, n, i);
    }
  }
  static __device__ int ColumnOf(int n, int i) { return 8 * n + Lane() % 4 * 2 + i % 2; }

  float at[kColumns / 8][4];
};

struct SplitSquare {
  SplitSquare() = default;
  __device__ explicit SplitSquare(const Square& whole) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      high.at[i] = (whole.at[i] + 0x1000) & ~0x1fffU;
      low.at[i] = BitCast<uint32_t>(BitCast<float>(whole.at[i]) - BitCast<float>(high.at[i]));
    }
  }

  Square high, low;
};

/// With registers i and j of `b`. The small terms have a total of their own. With the factors
/// swapped, `kSwapped` gives the same bits.
template <bool kSwapped = false>
__device__ __forceinline__ void AddSplitProducts(float (&large)[4], float (&small)[4],
                                                 const SplitSquare& a, const SplitSquare& b, int i,
                                                 int j) {
  if (!kSwapped) AddProducts<float>(small, a.low, b.high.at[i], b.high.at[j]);
  AddProducts<float>(small, a.high, b.low.at[i], b.low.at[j]);
  AddProducts<float>(large, a.high, b.high.at[i], b.high.at[j]);
  if (kSwapped) AddProducts<float>(small, a.low, b.high.at[i], b.high.at[j]);
}

/// For matrices of kWidth elements in a row, of which a warp takes kRows at a time.
template <class T, int kWidth, int kRows>
struct Products {
  static constexpr int kVectors = kWidth / kPerVector<T>;
  /// In bytes. A spare vector keeps rows off each other's banks.
  static constexpr int kPitch = (kVectors + 1) * 16;

  static __device__ const char* LaneStart(const char* matrix) {
    return matrix + Lane() % 16 * kPitch + Lane() / 16 * 16;
  }

  /// The dot products of 16 rows with kRows others.
  template <bool kSwapped = false>
  static __device__ __forceinline__ Strip<kRows> Dots(const char* own, const char* other) {
    Strip<kRows> dots = {};
    [[maybe_unused]] Strip<kRows> small = {};
    own = LaneStart(own);
    other = LaneStart(other);
#pragma unroll
    for (int k = 0; k < kVectors * 16; k += 32) {
      const Square a = LoadSquare(own + k);
#pragma unroll
      for (int n = 0; n < kRows / 8; n += 2) {
        const Square b = LoadSquare(other + n * 8 * kPitch + k);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          if constexpr (kIsHalf<T>) {
            AddProducts<T>(dots.at[n + half], a, b.at[half], b.at[half + 2]);
          } else {
            AddSplitProducts<kSwapped>(dots.at[n + half], small.at[n + half], SplitSquare(a),
                                       SplitSquare(b), half, half + 2);
          }
        }
      }
    }
    if constexpr (!kIsHalf<T>)
      dots.ForEach([&](float& dot, int, int n, int i) { dot += small.at[n][i]; });
    return dots;
  }

  /// Adds the kRows rows of `other` to each row of `sums`, with that row's weights.
  static __device__ __forceinline__ void AddRows(Strip<kWidth>& sums, const Strip<kRows>& weights,
                                                 const char* other) requires kIsHalf<T> {
    other = LaneStart(other);
#pragma unroll
    for (int k = 0; k < kRows / 8; k += 2) {
      const auto &left = weights.at[k], &right = weights.at[k + 1];
      const Square a = {Paired<T>(left[0], left[1]), Paired<T>(left[2], left[3]),
                        Paired<T>(right[0], right[1]), Paired<T>(right[2], right[3])};
#pragma unroll
      for (int n = 0; n < kVectors; n += 2) {
        const Square b = LoadSquare<true>(other + k * 8 * kPitch + n * 16);
        AddProducts<T>(sums.at[n], a, b.at[0], b.at[1]);
        AddProducts<T>(sums.at[n + 1], a, b.at[2], b.at[3]);
      }
    }
  }

  /// Weights 2 t and 2 t + 1 stand in for words t and t + 4, and so do their rows. Tensor cores
  /// round towards 0, so they add up only these few rows.
  static __device__ __forceinline__ void AddRows(Strip<kWidth>& sums, const Strip<kRows>& weights,
                                                 const char* other) requires(!kIsHalf<T>) {
    constexpr int kWords = kPitch / 4;
    const auto* const words =
        reinterpret_cast<const uint32_t*>(other) + Lane() % 4 * 2 * kWords + Lane() / 4;
    SplitSquare a[kRows / 8];
#pragma unroll
    for (int k = 0; k < kRows / 8; ++k) {
      const auto bits = [&](int i) { return BitCast<uint32_t>(weights.at[k][i]); };
      a[k] = SplitSquare(Square{bits(0), bits(2), bits(1), bits(3)});
    }
#pragma unroll
    for (int n = 0; n < kWidth / 8; n += 2) {
      Strip<16> large = {}, small = {};
#pragma unroll
      for (int k = 0; k < kRows / 8; ++k) {
        const uint32_t* const from = words + k * 8 * kWords + n * 8;
        const SplitSquare b(Square{from[0], from[kWords], from[8], from[kWords + 8]});
        AddSplitProducts(large.at[0], small.at[0], a[k], b, 0, 1);
        AddSplitProducts(large.at[1], small.at[1], a[k], b, 2, 3);
      }
      large.ForEach(
          [&](float part, int, int m, int i) { sums.at[n + m][i] += part + small.at[m][i]; });
    }
  }
};

}  // namespace sheaf::detail::cuda

// The parts of a counting pass over tiles of 4096 items. With digits of 8 bits, a block has a
// thread for each digit.
#pragma once

#include <cub/block/block_radix_rank.cuh>
#include <cub/device/device_scan.cuh>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;
inline constexpr int kRadixItems = 16;
inline constexpr int kRadixTile = kDigits * kRadixItems;

/// Ranks a tile's items stably by their digits.
using DigitRanker = cub::BlockRadixRankMatch<kDigits, kDigitBits, false>;

/// The position in its tile of a thread's item. A warp's items are consecutive, as ranking
/// requires.
__device__ inline int RadixPosition(int item) {
  return (threadIdx.x / kWarp * kRadixItems + item) * kWarp + threadIdx.x % kWarp;
}

/// Lends DigitRanker, which copies its argument, the `Digit` of something large.
template <class Source>
struct DigitsOf {
  __device__ uint32_t Digit(auto item) const { return source.Digit(item); }
  const Source& source;
};

/// How many of the block's items have the digit that is the calling thread's number. `Digit` may
/// give kDigits for an item that is not to be counted.
template <class Item, class Source>
__device__ int CountDigits(const Item (&items)[kRadixItems], const Source& source) {
  __shared__ int histogram[kDigits + 1];
  histogram[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (const Item item : items) atomicAdd(&histogram[source.Digit(item)], 1);
  __syncthreads();
  return histogram[threadIdx.x];
}

/// Calls a CUB algorithm twice: to size its working memory, and to run.
template <class Algorithm>
void RunCub(const Stream& stream, const Algorithm& algorithm) {
  size_t bytes = 0;
  Check(algorithm(nullptr, bytes), "sizing CUB's memory");
  const Scratch<char> memory(stream.device(), Greatest<int64_t>(bytes, 1));
  Check(algorithm(memory.data(), bytes), "running CUB");
}

/// Replaces each count with the sum of those before it.
inline void ScanInPlace(const Stream& stream, int64_t* counts, int64_t size) {
  RunCub(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(memory, bytes, counts, size, cudaStream_t{stream});
  });
}

}  // namespace sheaf::detail::cuda

// What a whole warp does together, with any plain type. A total's default is neutral, and it has a
// `+`.
#pragma once

#include <cstring>

#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail::cuda {

__device__ inline int Lane() { return threadIdx.x % kWarp; }

/// Another lane's `value`; the lane's number wraps around.
template <class T>
__device__ __forceinline__ T FromLane(T value, int lane) {
  constexpr int kWords = sizeof(T) / sizeof(int);
  int words[kWords];
  static_assert(sizeof(words) == sizeof(T));
  memcpy(words, &value, sizeof(T));
  // With a loop over the range, nvcc would keep the words in memory.
#pragma unroll
  for (int i = 0; i < kWords; ++i) words[i] = __shfl_sync(kAllLanes, words[i], lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

/// In every lane, if `+` does not mind the order of its arguments.
template <class Total>
__device__ __forceinline__ Total TotalInWarp(Total total) {
#pragma unroll
  for (int gap = 1; gap < kWarp; gap *= 2) total = total + FromLane(total, Lane() ^ gap);
  return total;
}

/// The total of the earlier lanes, in their order.
template <class Total>
__device__ __forceinline__ Total ScanInWarp(Total total, Total& all) {
#pragma unroll
  for (int gap = 1; gap < kWarp; gap *= 2) {
    const Total earlier = FromLane(total, Lane() - gap);
    if (Lane() >= gap) total = earlier + total;
  }
  all = FromLane(total, kWarp - 1);
  const Total before = FromLane(total, Lane() - 1);
  return Lane() == 0 ? Total{} : before;
}

}  // namespace sheaf::detail::cuda

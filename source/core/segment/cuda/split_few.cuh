// Splits a few keys in one launch. A block has a range of bags, and reads all the keys: those below
// its range say where its positions begin. Each warp has a stretch of the keys, and its own
// counters. It lists the keys of the range as it counts them, and reads its stretch again only if
// they are too many.
#pragma once

#include <cub/block/block_scan.cuh>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/policy.h"

namespace sheaf::detail::cuda {

/// It has a thread for each bag of its range, which is `range` long.
template <int kThreads, class Key>
__global__ void __launch_bounds__(kThreads)
    SplitFew(const __grid_constant__ SplitKernel kernel, int range) {
  constexpr int kWarps = kThreads / kWarp;
  constexpr int kLoads = 24;
  constexpr int kListed = SegmentPolicy::kListedKeys;
  using Scanner = cub::BlockScan<int2, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scanner::TempStorage storage;
  __shared__ int places[kWarps][kThreads];
  __shared__ int lists[kWarps][kListed];  // Each position times kThreads, plus its bag.
  const int count = kernel.count;
  const int first = blockIdx.x * range;
  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  const int stretch = CeilDiv(count, kThreads) * kWarp;
  const int end = Least(count, (warp + 1) * stretch);
  // Past the end, a key is above the range.
  const auto for_each_key = [&](const auto& visit) {
    for (int done = warp * stretch; done < end; done += kLoads * kWarp) {
      int bags[kLoads];
#pragma unroll
      for (int k = 0; k < kLoads; ++k) {
        const int i = done + k * kWarp + lane;
        bags[k] = __ldg(static_cast<const Key*>(kernel.keys.data) + Least(i, end - 1)) - first;
        if (i >= end) bags[k] = range;
      }
#pragma unroll
      for (int k = 0; k < kLoads; ++k) {
        if (done + k * kWarp < end) visit(done + k * kWarp + lane, bags[k]);
      }
    }
  };

  for (auto& of_warp : places) of_warp[threadIdx.x] = 0;
  __syncthreads();
  int2 own = {}, all;  // Of this thread's bag, and below the range.
  const unsigned earlier = (1U << lane) - 1;
  int listed = 0;
  for_each_key([&](int i, int bag) {
    own.y += bag < 0;
    const unsigned takers = __ballot_sync(kAllLanes, unsigned(bag) < range);
    if (unsigned(bag) < range) {
      atomicAdd(&places[warp][bag], 1);
      const int at = listed + __popc(takers & earlier);
      if (at < kListed) lists[warp][at] = i * kThreads + bag;
    }
    listed += __popc(takers);
  });
  __syncthreads();
  for (auto& of_warp : places) own.x += of_warp[threadIdx.x];
  const auto plus = [](int2 a, int2 b) { return int2{a.x + b.x, a.y + b.y}; };
  Scanner(storage).ExclusiveScan(own, own, int2{}, plus, all);
  int place = all.y + own.x;
  if (threadIdx.x < range && threadIdx.x < kernel.limit - first)
    kernel.offsets[first + threadIdx.x] = place;
  if (ThreadIndex() == 0) kernel.offsets[kernel.limit] = count;
  for (auto& of_warp : places) {
    const int its = of_warp[threadIdx.x];
    of_warp[threadIdx.x] = place;
    place += its;
  }
  __syncthreads();

  const auto deal = [&](int i, int bag) {
    const unsigned takers = __ballot_sync(kAllLanes, unsigned(bag) < range);
    if (takers == 0) return;
    if (takers >> lane & 1) {
      const unsigned equals = __match_any_sync(takers, bag);
      const int at = places[warp][bag] + __popc(equals & earlier);
      kernel.positions[at] = i;
      if (kernel.members) kernel.members[at] = __ldg(kernel.sources + i);
      __syncwarp(takers);
      if (equals >> lane == 1) places[warp][bag] = at + 1;
    }
    __syncwarp();
  };
  if (listed > kListed) return for_each_key(deal);
  for (int done = 0; done < listed; done += kWarp) {
    const int entry = lists[warp][Least(done + lane, listed - 1)];
    deal(entry / kThreads, done + lane < listed ? entry % kThreads : range);
  }
}

inline void SplitAtOnce(const Stream& stream, const SplitKernel& kernel) {
  constexpr int kThreads = SegmentPolicy::kSplitThreads;
  const int range = SegmentPolicy::RangeOfBlock(kernel.count, kernel.limit);
  Queue(stream, kernel.keys.are_bytes ? SplitFew<kThreads, uint8_t> : SplitFew<kThreads, int32_t>,
        CeilDiv(kernel.limit, range), kThreads, kernel, range);
}

}  // namespace sheaf::detail::cuda

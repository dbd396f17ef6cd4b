// Each block totals its stretch of the items. In a second launch, it adds up those totals and goes
// through the stretch again. One block does both in one launch.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/kernel/tally.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {

inline constexpr int kTallyThreads = 512;
inline constexpr int kTallyItems = 4;
inline constexpr int kTallyRound = kTallyThreads * kTallyItems;
inline constexpr int kMostTallyBlocks = 512;

struct Plus {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
};

/// Every thread of the block must call it, and gets the result.
template <class Total>
__device__ Total TotalInBlock(const Total& own) {
  using Reducer = cub::BlockReduce<Total, kTallyThreads>;
  __shared__ typename Reducer::TempStorage storage;
  __shared__ cub::Uninitialized<Total> result;
  const Total total = Reducer(storage).Reduce(own, Plus());
  if (threadIdx.x == 0) result.Alias() = total;
  __syncthreads();
  const Total all = result.Alias();
  __syncthreads();
  return all;
}

template <class Body>
struct Tallying {
  using Total = typename Body::Total;
  using Item = decltype(std::declval<Body>().Read(0));

  __device__ int64_t begin() const { return blockIdx.x * stretch; }
  __device__ int64_t end() const { return Least(begin() + stretch, count); }

  __device__ Total OfStretch() const {
    Total total;
    for (int64_t first = begin() + threadIdx.x; first < end(); first += kTallyRound) {
      Item items[kTallyItems];
#pragma unroll
      for (int k = 0; k < kTallyItems; ++k)
        items[k] = body.Read(Least(first + k * kTallyThreads, end() - 1));
#pragma unroll
      for (int k = 0; k < kTallyItems; ++k) {
        const int64_t i = first + k * kTallyThreads;
        if (i < end()) total = total + body.Of(i, items[k]);
      }
    }
    return TotalInBlock(total);
  }

  __device__ void Finish(Total before, const Total& all) const {
    if (ThreadIndex() == 0) body.Conclude(all);
    if constexpr (Placing<Body>) {
      using Scanner = cub::BlockScan<Total, kTallyThreads, cub::BLOCK_SCAN_WARP_SCANS>;
      __shared__ typename Scanner::TempStorage storage;
      if (!body.Places(all)) return;
      for (int64_t done = begin(); done < end(); done += kTallyRound) {
        const int64_t first = done + threadIdx.x * kTallyItems;
        Item items[kTallyItems];
        Total each[kTallyItems], own, round;
#pragma unroll
        for (int k = 0; k < kTallyItems; ++k) items[k] = body.Read(Least(first + k, end() - 1));
#pragma unroll
        for (int k = 0; k < kTallyItems; ++k) {
          if (first + k < end()) own = own + (each[k] = body.Of(first + k, items[k]));
        }
        Scanner(storage).ExclusiveScan(own, own, before, Plus(), round);
#pragma unroll
        for (int k = 0; k < kTallyItems; ++k) {
          if (first + k < end()) body.Place(first + k, items[k], each[k], own, all);
          own = own + each[k];
        }
        before = before + round;
        __syncthreads();
      }
    }
  }

  Body body;
  int64_t count, stretch;
  int blocks;
  Total* totals;
};

template <class Body>
__global__ void __launch_bounds__(kTallyThreads)
    TotalStretches(const __grid_constant__ Tallying<Body> tallying) {
  const auto total = tallying.OfStretch();
  if (threadIdx.x == 0) tallying.totals[blockIdx.x] = total;
}

template <class Body>
__global__ void __launch_bounds__(kTallyThreads)
    FinishTally(const __grid_constant__ Tallying<Body> tallying) {
  using Total = typename Body::Total;
  static_assert(kMostTallyBlocks <= kTallyThreads);
  Total before, all;
  if (tallying.blocks == 1) {
    all = tallying.OfStretch();
  } else {
    const Total own = threadIdx.x < tallying.blocks ? tallying.totals[threadIdx.x] : Total();
    all = TotalInBlock(own);
    if constexpr (Placing<Body>) before = TotalInBlock(threadIdx.x < blockIdx.x ? own : Total());
  }
  tallying.Finish(before, all);
}

}  // namespace cuda

template <class Body>
void TallyOnCuda(Device device, int64_t count, const Body& body) {
  using namespace cuda;
  const Stream stream(device);
  // A block takes less time over a few more rounds than a second launch does.
  const int64_t rounds = CeilDiv(count, kTallyRound);
  const int64_t few = Placing<Body> ? 2 : 8;
  const int64_t stretch = (rounds <= few ? few : CeilDiv(rounds, kMostTallyBlocks)) * kTallyRound;
  const int blocks = Greatest<int>(1, CeilDiv(count, stretch));
  const Scratch<typename Body::Total> totals(device, blocks > 1 ? blocks : 0);
  const Tallying<Body> tallying{body, count, stretch, blocks, totals.data()};
  if (blocks > 1) Queue(stream, TotalStretches<Body>, blocks, kTallyThreads, tallying);
  Queue(stream, FinishTally<Body>, Placing<Body> ? blocks : 1, kTallyThreads, tallying);
}

}  // namespace sheaf::detail

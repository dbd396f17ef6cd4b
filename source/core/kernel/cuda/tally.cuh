// Each warp totals its stretch of the items. In a second launch, it is told the total of the
// stretches before it, and goes through its own again. One block does both in one launch.
#pragma once

#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/kernel/tally.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {

struct TallyPolicy {
  static constexpr int kThreads = 512;
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr int kMostBlocks = kThreads;
  static constexpr int kLoadedBytes = 64;  ///< In flight, for a thread.
  static constexpr int kFewTotals = 4;  ///< So many in a warp are quicker one by one than scanned.
  /// One block takes less time over so many items than a second launch does; fewer if they are
  /// placed.
  static constexpr int64_t kOneBlock = 1 << 14;
  static constexpr int64_t kOnePlacingBlock = 1 << 12;
  static constexpr int64_t kShortestStretch = 4 * kWarp;
};

/// Every thread of the block must call it, with its warp's total. It gets the block's, and that of
/// the warps before its own.
template <class Total>
__device__ Total TotalOfWarps(const Total& of_warp, Total& before) {
  __shared__ alignas(Total) char memory[TallyPolicy::kWarps * sizeof(Total)];
  auto* const totals = reinterpret_cast<Total*>(memory);
  __syncthreads();
  if (Lane() == 0) totals[threadIdx.x / kWarp] = of_warp;
  __syncthreads();
  Total all;
  before = FromLane(ScanInWarp(Lane() < TallyPolicy::kWarps ? totals[Lane()] : Total(), all),
                    threadIdx.x / kWarp);
  return all;
}

template <class Body>
struct Tallying {
  using Total = typename Body::Total;
  using Item = decltype(std::declval<Body>().Read(0));

  /// Calls `visit(i, item, is_real)` with the whole warp, for each 32 items of its stretch.
  template <class Visitor>
  __device__ __forceinline__ void ForEachItem(const Visitor& visit) const {
    constexpr int kLoads = Least<int>(TallyPolicy::kLoadedBytes / sizeof(Item), 8);
    const int64_t begin = ThreadIndex() / kWarp * stretch;
    const int64_t end = Least(begin + stretch, count);
    for (int64_t done = begin; done < end; done += kLoads * kWarp) {
      const int last = Least<int64_t>(end - done, kLoads * kWarp) - 1;
      Item items[kLoads];
#pragma unroll
      for (int k = 0; k < kLoads; ++k) items[k] = body.Read(done + Least(k * kWarp + Lane(), last));
#pragma unroll
      for (int k = 0; k < kLoads; ++k) {
        if (k * kWarp <= last)
          visit(done + k * kWarp + Lane(), items[k], k * kWarp + Lane() <= last);
      }
    }
  }

  __device__ Total OfBlock(Total& before_warp) const {
    Total total;
    ForEachItem([&](int64_t i, const Item& item, bool is_real) {
      if (is_real) total = total + body.Of(i, item);
    });
    return TotalOfWarps(TotalInWarp(total), before_warp);
  }

  /// Returns the total of the earlier lanes and `running`, to which it adds that of all the lanes.
  static __device__ Total Advance(const Total& own, Total& running) {
    Total before = running;
    if constexpr (requires { own.is_nothing(); }) {
      unsigned busy = __ballot_sync(kAllLanes, !own.is_nothing());
      for (; busy != 0 && __popc(busy) <= TallyPolicy::kFewTotals; busy &= busy - 1) {
        running = running + FromLane(own, __ffs(busy) - 1);
        if (Lane() >= __ffs(busy)) before = running;
      }
      if (busy == 0) return before;
    }
    Total all;
    before = before + ScanInWarp(own, all);
    running = running + all;
    return before;
  }

  Body body;
  int64_t count, stretch;
  int blocks;
  Total* totals;  ///< Of each block; and then for each warp, of those before it in its block.
};

template <class Body>
__global__ void __launch_bounds__(TallyPolicy::kThreads)
    TotalStretches(const __grid_constant__ Tallying<Body> job) {
  typename Body::Total before_warp;
  const auto total = job.OfBlock(before_warp);
  if (threadIdx.x == 0) job.totals[blockIdx.x] = total;
  if (Placing<Body> && Lane() == 0) job.totals[job.blocks + ThreadIndex() / kWarp] = before_warp;
}

template <class Body>
__global__ void __launch_bounds__(TallyPolicy::kThreads, 2)
    FinishTally(const __grid_constant__ Tallying<Body> job) {
  using Total = typename Body::Total;
  Total running;
  const bool is_alone = job.blocks == 1;
  const Total of_block = !is_alone && threadIdx.x < job.blocks ? job.totals[threadIdx.x] : Total();
  const Total all = is_alone ? job.OfBlock(running) : TotalOfWarps(TotalInWarp(of_block), running);
  if (ThreadIndex() == 0) job.body.Conclude(all);
  if constexpr (Placing<Body>) {
    if (!job.body.Places(all)) return;
    if (!is_alone) {
      const Total earlier =
          TotalOfWarps(TotalInWarp(threadIdx.x < blockIdx.x ? of_block : Total()), running);
      running = earlier + job.totals[job.blocks + ThreadIndex() / kWarp];
    }
    job.ForEachItem([&](int64_t i, const auto& item, bool is_real) {
      const Total own = is_real ? job.body.Of(i, item) : Total();
      const Total before = job.Advance(own, running);
      if (is_real) job.body.Place(i, item, own, before, all);
    });
  }
}

}  // namespace cuda

template <class Body>
void TallyOnCuda(Device device, int64_t count, const Body& body) {
  using namespace cuda;
  using Policy = TallyPolicy;
  const Stream stream(device);
  const bool is_alone = count <= (Placing<Body> ? Policy::kOnePlacingBlock : Policy::kOneBlock);
  const int blocks = is_alone
                         ? 1
                         : Least<int64_t>(CeilDiv(count, Policy::kWarps * Policy::kShortestStretch),
                                          Policy::kMostBlocks);
  const int64_t stretch = CeilDiv(count, blocks * Policy::kThreads) * kWarp;
  const Scratch<typename Body::Total> totals(device, is_alone ? 0 : blocks * (1 + Policy::kWarps));
  const Tallying<Body> job{body, count, stretch, blocks, totals.data()};
  if (!is_alone) Queue(stream, TotalStretches<Body>, blocks, Policy::kThreads, job);
  Queue(stream, FinishTally<Body>, Placing<Body> ? blocks : 1, Policy::kThreads, job);
}

}  // namespace sheaf::detail

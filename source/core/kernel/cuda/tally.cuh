// Each warp totals its stretch of the items. In a second launch, it is told the total of the
// stretches before it, and goes through its own again. One block does both in one launch,
// and a check that has nothing to say of good items needs only the first.
#pragma once

#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/kernel/tally.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {

/// A check whose `is_silent()` says that Conclude does nothing with a neutral total. Its `+`
/// chooses one of the two totals, and `Of` can be called twice for an item.
template <class Body>
concept Screening = requires(Body body) {
  body.is_silent();
};

struct TallyPolicy {
  static constexpr int kThreads = 512;
  static constexpr int kWarps = kThreads / kWarp;
  static constexpr int kMostBlocks = 256;
  static constexpr int kFewTotals = 4;  ///< So many in a warp are quicker one by one than scanned.
  /// One block takes less time over so many items than a second launch does; fewer if they are
  /// placed.
  static constexpr int64_t kOneBlock = 1 << 14;
  static constexpr int64_t kOnePlacingBlock = 1 << 13;
  static constexpr int64_t kShortestStretch = 4 * kWarp;
};

/// A block's totals, which its first warp works out for the others.
template <class Total>
struct SharedTotals {
  static __device__ SharedTotals& Get() {
    __shared__ alignas(Total) char memory[sizeof(SharedTotals)];
    return *reinterpret_cast<SharedTotals*>(memory);
  }

  Total all, before_block, before_warp[TallyPolicy::kWarps];
};

template <class Body>
struct Tallying {
  using Total = typename Body::Total;
  using Item = decltype(std::declval<Body>().Read(0));

  /// Calls `visit(i, item, is_real)` with the whole warp, for each 32 items of its stretch.
  template <class Visitor>
  __device__ __forceinline__ void ForEachItem(const Visitor& visit) const {
    ForEachItem(ThreadIndex() / kWarp * stretch, stretch, visit);
  }
  template <class Visitor>
  __device__ __forceinline__ void ForEachItem(int64_t begin, int64_t length,
                                              const Visitor& visit) const {
    constexpr int kLoads = sizeof(Item) <= 8 ? 64 / sizeof(Item) : 3;
    const int64_t end = Least(begin + length, count);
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

  /// Sets `all` and `before_warp` from this block's items, or from those of `every` block.
  __device__ void AddUpBlock(SharedTotals<Total>& shared, bool every = false) const {
    Total total;
    const int64_t length = every ? stretch * blocks : stretch;
    ForEachItem((every ? threadIdx.x : ThreadIndex()) / kWarp * length, length,
                [&](int64_t i, const Item& item, bool is_real) {
                  if (is_real) total = total + body.Of(i, item);
                });
    total = TotalInWarp(total);
    if (Lane() == 0) shared.before_warp[threadIdx.x / kWarp] = total;
    __syncthreads();
    if (threadIdx.x >= kWarp) return;
    const bool has_warp = Lane() < TallyPolicy::kWarps;
    const Total before = ScanInWarp(has_warp ? shared.before_warp[Lane()] : Total(), total);
    if (has_warp) shared.before_warp[Lane()] = before;
    if (Lane() == 0) shared.all = total, shared.before_block = Total();
  }

  /// Sets all three from what the first launch left.
  __device__ void AddUpBlocks(SharedTotals<Total>& shared) const {
    const int warp = threadIdx.x / kWarp;
    if (Placing<Body> && warp == 2 && Lane() < TallyPolicy::kWarps)
      shared.before_warp[Lane()] = totals[blocks + blockIdx.x * TallyPolicy::kWarps + Lane()];
    if (warp > 1) return;
    Total total;
#pragma unroll 4
    for (int i = Lane(); i < (warp == 0 ? blocks : blockIdx.x); i += kWarp)
      total = total + totals[i];
    total = TotalInWarp(total);
    if (Lane() == 0) (warp == 0 ? shared.all : shared.before_block) = total;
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
__global__ void __launch_bounds__(TallyPolicy::kThreads, 2)
    TotalStretches(const __grid_constant__ Tallying<Body> job) {
  auto& shared = SharedTotals<typename Body::Total>::Get();
  job.AddUpBlock(shared);
  if (threadIdx.x == 0) job.totals[blockIdx.x] = shared.all;
  if (Placing<Body> && threadIdx.x < TallyPolicy::kWarps)
    job.totals[job.blocks + blockIdx.x * TallyPolicy::kWarps + threadIdx.x] =
        shared.before_warp[threadIdx.x];
}

template <class Body>
__global__ void __launch_bounds__(TallyPolicy::kThreads, 2)
    FinishTally(const __grid_constant__ Tallying<Body> job) {
  using Total = typename Body::Total;
  auto& shared = SharedTotals<Total>::Get();
  job.blocks == 1 ? job.AddUpBlock(shared) : job.AddUpBlocks(shared);
  __syncthreads();
  const Total& all = shared.all;
  if (ThreadIndex() == 0) job.body.Conclude(all);
  if constexpr (Placing<Body>) {
    if (!job.body.Places(all)) return;
    Total running = shared.before_block + shared.before_warp[threadIdx.x / kWarp];
    job.ForEachItem([&](int64_t i, const auto& item, bool is_real) {
      const Total own = is_real ? job.body.Of(i, item) : Total();
      const Total before = job.Advance(own, running);
      if (is_real) job.body.Place(i, item, own, before, all);
    });
  }
}

/// A block that finds a fault goes through all the items, and concludes if its own is the worst.
template <class Body>
__global__ void __launch_bounds__(TallyPolicy::kThreads, 2)
    ScreenItems(const __grid_constant__ Tallying<Body> job) {
  using Total = typename Body::Total;
  auto& shared = SharedTotals<Total>::Get();
  job.AddUpBlock(shared);
  __syncthreads();
  const Total own = shared.all;
  if (own == Total()) return;
  job.AddUpBlock(shared, true);
  __syncthreads();
  if (threadIdx.x == 0 && shared.all == own) job.body.Conclude(own);
}

}  // namespace cuda

template <class Body>
void TallyOnCuda(Device device, int64_t count, const Body& body) {
  using namespace cuda;
  using Policy = TallyPolicy;
  const Stream stream(device);
  bool screens = false;
  if constexpr (Screening<Body>) screens = count > 0 && body.is_silent();
  const bool is_alone =
      !screens && count <= (Placing<Body> ? Policy::kOnePlacingBlock : Policy::kOneBlock);
  const int blocks = is_alone
                         ? 1
                         : Least<int64_t>(CeilDiv(count, Policy::kWarps * Policy::kShortestStretch),
                                          Policy::kMostBlocks);
  const int64_t stretch = CeilDiv(count, blocks * Policy::kThreads) * kWarp;
  if constexpr (Screening<Body>) {
    if (screens) {
      return Queue(stream, ScreenItems<Body>, blocks, Policy::kThreads,
                   Tallying<Body>{body, count, stretch, blocks, nullptr});
    }
  }
  const Scratch<typename Body::Total> totals(device, is_alone ? 0 : blocks * (1 + Policy::kWarps));
  const Tallying<Body> job{body, count, stretch, blocks, totals.data()};
  if (!is_alone) Queue(stream, TotalStretches<Body>, blocks, Policy::kThreads, job);
  Queue(stream, FinishTally<Body>, Placing<Body> ? blocks : 1, Policy::kThreads, job);
}

}  // namespace sheaf::detail

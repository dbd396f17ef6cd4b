// Scans all the bags of single numbers as one sequence, in one pass, with a block for each tile of
// it. A tile needs the total that its first bag has reached. Tiles publish their own totals, the
// last of every 32 that of all 32, and so on up, and a tile adds up fewer than 32 of each level.
// Unlike taking whatever prefix is ready, that gives the same bits every time.
#pragma once

#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/scan/kernels.h"
#include "sheaf/core/segment/finder.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

/// A stretch of the sequence: the total since the last start of a bag, and whether there is one.
template <class Total>
struct Carry {
  __device__ Carry operator+(const Carry& later) const {
    return {later.starts ? later.total : total + later.total, starts || later.starts};
  }

  Total total;
  int starts;
};

template <class Total>
struct LookBackTable {
  static constexpr int kLevelBits = 5;

  /// Each word has 32 bits of a carry and a flag that they are there, so it needs no fence.
  struct Entry {
    static constexpr int kWords = sizeof(Carry<Total>) / sizeof(uint32_t);
    static constexpr uint64_t kReady = uint64_t{1} << 32;

    __device__ void Publish(const Carry<Total>& carry) volatile {
      uint32_t bits[kWords];
      memcpy(bits, &carry, sizeof(bits));
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = kReady | bits[i];
    }

    __device__ Carry<Total> Await() const volatile {
      uint32_t bits[kWords];
      for (uint64_t ready = 0; ready == 0;) {
        ready = kReady;
#pragma unroll
        for (int i = 0; i < kWords; ++i) {
          const uint64_t word = words[i];
          ready &= word;
          bits[i] = static_cast<uint32_t>(word);
        }
      }
      Carry<Total> carry;
      memcpy(&carry, bits, sizeof(bits));
      return carry;
    }

    uint64_t words[kWords];
  };

  static int64_t EntriesFor(int64_t tiles) {
    return tiles + (tiles > kWarp ? EntriesFor(tiles >> kLevelBits) : 1);
  }

  /// The first warp calls this, with the tile's own carry, and gets that of all before it. With
  /// `is_needed` off it gets nothing, and waits only if it has to publish more.
  __device__ Carry<Total> LookBack(int64_t tile, Carry<Total> own, bool is_needed) const {
    Carry<Total> before = {};
    Entry* level = entries;
    bool publishes = true;
    for (int64_t count = tiles;; level += count, count >>= kLevelBits, tile >>= kLevelBits) {
      if (publishes && threadIdx.x == 0) level[tile].Publish(own);
      const int rank = tile % kWarp;
      publishes = publishes && rank == kWarp - 1;
      if (tile == 0 || (!publishes && (!is_needed || before.starts))) return before;
      Carry<Total> earlier = {}, all;
      if (threadIdx.x < rank) earlier = level[tile - rank + threadIdx.x].Await();
      __syncwarp();
      ScanInWarp(earlier, all);
      before = all + before;
      own = all + own;
    }
  }

  int64_t tiles;
  Entry* entries;
  unsigned* next_tile;  ///< Tiles are taken in order, so that those waited for are running.
};

template <class T>
inline constexpr int kScanItems = ScanPolicy::kTileBytes / ScanPolicy::kThreads /
                                  Greatest<int>(sizeof(typename Scanning<T>::Out), 4);

template <class T>
__global__ void __launch_bounds__(ScanPolicy::kThreads, ResidentBlocks(5, ScanPolicy::kThreads))
    ScanTiles(const __grid_constant__ Scanning<T> scan,
              LookBackTable<typename Scanning<T>::Total> table, BagFinder finder,
              Divider by_length) {
  using Total = typename Scanning<T>::Total;
  using Out = typename Scanning<T>::Out;
  constexpr int kItems = kScanItems<T>, kThreads = ScanPolicy::kThreads, kWarps = kThreads / kWarp;
  __shared__ Carry<Total> of_warp[kWarps];
  // A thread has consecutive elements, and a spare one keeps it off its neighbours' banks.
  __shared__ Out staged[kThreads * (kItems + 1)];
  __shared__ unsigned tile;
  const Layout& layout = scan.layout;
  if (threadIdx.x == 0) tile = atomicAdd(table.next_tile, 1);
  __syncthreads();
  const int64_t first = int64_t{tile} * kThreads * kItems;
  const int size = Least<int64_t>(kThreads * kItems, layout.rows - first);
  const int step = scan.backward ? -1 : 1;
  const int64_t origin = scan.backward ? layout.rows - 1 - first : first;
  const auto member_at = [&](int i) { return origin + step * Least(i, size - 1); };

  // Calls `visit(place in the tensor, place in shared memory)` for each element, neighbours
  // together.
  const auto for_each_element = [&](const auto& visit) {
    Out* const spot = staged + threadIdx.x + threadIdx.x / kItems;
    constexpr int kGap = kThreads + kThreads / kItems;
    if (size == kThreads * kItems && !layout.members) {
      const int64_t at = origin + step * int(threadIdx.x);
#pragma unroll
      for (int k = 0; k < kItems; ++k) visit(at + step * k * kThreads, spot[k * kGap]);
    } else {
#pragma unroll 4
      for (int k = 0; k * kThreads + threadIdx.x < size; ++k)
        visit(layout.RowOf(member_at(k * kThreads + threadIdx.x)), spot[k * kGap]);
    }
  };
  const T* const __restrict__ in = scan.in;
  for_each_element([&](int64_t at, Out& spot) { spot = in[at]; });
  // A bit for each of this thread's elements that is the first of its bag.
  const int64_t own_first = member_at(threadIdx.x * kItems);
  unsigned starts = 0;
  for (int k = 0; k < kItems && threadIdx.x * kItems + k < size;) {
    const int64_t member = own_first + step * k;
    const int64_t bag = finder.marks ? finder.BagOf(member) : member / by_length;
    const int64_t after = member - layout.Begin(bag), ahead = layout.Begin(bag + 1) - 1 - member;
    starts |= unsigned{(scan.backward ? ahead : after) == 0} << k;
    k += 1 + Least<int64_t>(scan.backward ? after : ahead, kItems);
  }
  __syncthreads();

  // What is left in the places past the end comes last, and so reaches nothing.
  Out* const own = staged + threadIdx.x * (kItems + 1);
  const auto add = [&](Total total, int k) {
    return (starts >> k & 1 ? Total{} : total) + scan.Widen(static_cast<T>(own[k]));
  };
  Carry<Total> carry{{}, starts != 0};
#pragma unroll 8
  for (int k = 0; k < kItems; ++k) carry.total = add(carry.total, k);
  Carry<Total> all;
  carry = ScanInWarp(carry, all);
  if (Lane() == 0) of_warp[threadIdx.x / kWarp] = all;
  __syncthreads();
  if (threadIdx.x < kWarp) {
    const Carry<Total> before = ScanInWarp(Lane() < kWarps ? of_warp[Lane()] : Carry<Total>{}, all);
    const Carry<Total> earlier = table.LookBack(tile, all, !(FromLane(starts, 0) & 1));
    if (Lane() < kWarps) of_warp[Lane()] = earlier + before;
  }
  __syncthreads();
  carry = of_warp[threadIdx.x / kWarp] + carry;
#pragma unroll 8
  for (int k = 0; k < kItems; ++k) own[k] = static_cast<Out>(carry.total = add(carry.total, k));
  __syncthreads();
  for_each_element([&](int64_t at, const Out& spot) { scan.out[at] = spot; });
}

template <class T>
void ScanScalars(const Stream& stream, const Scanning<T>& scan) {
  using Posts = LookBackTable<typename Scanning<T>::Total>;
  const Layout& layout = scan.layout;
  const int64_t tiles = CeilDiv(layout.rows, ScanPolicy::kThreads * kScanItems<T>);
  const int64_t count = Posts::EntriesFor(tiles);
  const Scratch<typename Posts::Entry> entries(stream.device(), count + 1);
  Clear(stream, entries.data(), count + 1);
  Queue(stream, ScanTiles<T>, tiles, ScanPolicy::kThreads, scan,
        Posts{tiles, entries.data(), reinterpret_cast<unsigned*>(entries.data() + count)},
        layout.offsets ? FinderFor(layout, stream.device()) : BagFinder{}, Divider(layout.longest));
}

}  // namespace sheaf::detail::cuda

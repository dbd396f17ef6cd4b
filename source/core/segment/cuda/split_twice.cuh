// Splits up to a few million keys in two rounds, with no scan between them. First a block sorts a
// tile of the keys by their high digit, where the tile lies. The keys with one high digit are a
// *group*, which then has a run in each tile. Another block collects those runs, and sorts them by
// the low digit. A group that is too large for one block is cut into pieces, which are counted
// first.
#pragma once

#include <cub/block/block_scan.cuh>

#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda::twice {

// A block has a thread for each digit, and for each tile.
constexpr int kBits = SegmentPolicy::kWideDigitBits;
constexpr int kThreads = SegmentPolicy::kSplitThreads;
static_assert(kThreads == 1 << kBits);

/// In the first round an item is a key above its place in the tile, and in the second a low digit
/// above the key's position.
constexpr int kPlaceBits = SegmentPolicy::kTilePlaceBits;
constexpr int kPositionBits = kPlaceBits + kBits;
constexpr int kCapacity = 1 << kPlaceBits;
using Items = uint32_t[kCapacity / kThreads];

struct Rounds {
  SplitKernel kernel;
  int low_bits, groups, tiles, tile_keys;
  int* sizes;        ///< Of the groups.
  uint16_t* starts;  ///< `[groups + 1, tiles]`: where each run is in its tile.
  uint32_t* sorted;  ///< The tiles.
  uint16_t* counts;  ///< `[pieces, low digits]`, for the groups that are cut.
};

/// The sum of the earlier threads' numbers.
template <class T>
__device__ T SumBefore(T own) {
  using Scanner = cub::BlockScan<T, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scanner::TempStorage storage;
  Scanner(storage).ExclusiveSum(own, own);
  __syncthreads();
  return own;
}

/// Calls `visit(i, place)` with the whole warp for this thread's items, of `size` in the block. A
/// warp's places are consecutive, and the last ones can be past the end. A few calls at a time have
/// no branch between them, so that their loads overlap.
template <class Visitor>
__device__ __forceinline__ void ForEachItem(int size, const Visitor& visit) {
  constexpr int kAtOnce = 4;
  const int each = (size + kThreads * kAtOnce - 1) / (kThreads * kAtOnce) * kAtOnce;
  const int begin = threadIdx.x / kWarp * each * kWarp;
#pragma unroll
  for (int done = 0; done < kCapacity / kThreads; done += kAtOnce) {
    if (done >= each || begin + done * kWarp >= size) break;
#pragma unroll
    for (int i = done; i < done + kAtOnce; ++i) visit(i, begin + i * kWarp + Lane());
  }
}

/// Sorts a block's items stably by their bits from `shift` up.
struct BlockSorter {
  /// The items whose digit is the calling thread's number.
  struct Run {
    int first, count;
  };

  __device__ __forceinline__ Run Sort(const Items& items, int size, int shift) {
    for (auto& of_warp : counters) of_warp[threadIdx.x] = 0;
    __syncthreads();
    uint16_t* const own = counters[threadIdx.x / kWarp];
    int ranks[kCapacity / kThreads];
    ForEachItem(size, [&](int i, int place) {
      const unsigned digit = items[i] >> shift;
      unsigned equals = __ballot_sync(kAllLanes, place < size);
#pragma unroll
      for (int bit = 0; bit < kBits; ++bit) {
        const bool is_set = digit >> bit & 1;
        const unsigned set = __ballot_sync(kAllLanes, is_set);
        equals &= is_set ? set : ~set;
      }
      ranks[i] = own[digit] + __popc(equals & ((1U << Lane()) - 1));
      __syncwarp();
      if (equals >> Lane() == 1) own[digit] = ranks[i] + 1;
      __syncwarp();
    });
    __syncthreads();
    int count = 0;
    for (auto& of_warp : counters) count += of_warp[threadIdx.x];
    const int first = SumBefore(count);
    int next = first;
    for (auto& of_warp : counters) {
      const int its = of_warp[threadIdx.x];
      of_warp[threadIdx.x] = next;
      next += its;
    }
    __syncthreads();
    ForEachItem(size, [&](int i, int) { ranks[i] += own[items[i] >> shift]; });
    __syncthreads();
    ForEachItem(size, [&](int i, int place) {
      if (place < size) sorted[ranks[i]] = items[i];
    });
    __syncthreads();
    return {first, count};
  }

  union {
    uint16_t counters[kThreads / kWarp][kThreads];
    uint32_t sorted[kCapacity];
  };
};

static __global__ void __launch_bounds__(kThreads, 2)
    SortTiles(const __grid_constant__ Rounds job) {
  __shared__ BlockSorter sorter;
  const int begin = blockIdx.x * job.tile_keys;
  const int size = Least<int>(job.tile_keys, job.kernel.count - begin);
  const int32_t* const keys = static_cast<const int32_t*>(job.kernel.keys.data) + begin;
  Items items;
  ForEachItem(size, [&](int i, int place) { items[i] = keys[Least(place, size - 1)]; });
  ForEachItem(size, [&](int i, int place) { items[i] = items[i] << kPlaceBits | place; });
  const auto [first, count] = sorter.Sort(items, size, kPlaceBits + job.low_bits);
  if (threadIdx.x < job.groups) job.starts[threadIdx.x * job.tiles + blockIdx.x] = first;
  if (threadIdx.x == 0) job.starts[job.groups * job.tiles + blockIdx.x] = size;
  if (count > 0) atomicAdd(job.sizes + threadIdx.x, count);
  for (int i = threadIdx.x; i < size; i += kThreads) job.sorted[begin + i] = sorter.sorted[i];
}

/// A block's share of a group. Even an empty group has one, which writes its offsets.
struct GroupPiece {
  int group, group_begin;
  int number, pieces;  ///< A spare block has no pieces.
  int size;
};

__device__ inline GroupPiece OwnPiece(const Rounds& job) {
  __shared__ GroupPiece found;
  if (threadIdx.x == 0) found.pieces = 0;
  const bool has_group = threadIdx.x < job.groups;
  const int size = has_group ? job.sizes[threadIdx.x] : 0;
  const int pieces = has_group ? Greatest<int>(1, CeilDiv(size, kCapacity)) : 0;
  const uint64_t before = SumBefore(uint64_t(pieces) << 32 | size);
  const int number = int(blockIdx.x) - int(before >> 32);
  if (number >= 0 && number < pieces) {
    found = {int(threadIdx.x), int(uint32_t(before)), number, pieces,
             Least(int{kCapacity}, size - number * kCapacity)};
  }
  __syncthreads();
  return found;
}

/// Reads a piece's items from the runs of its group.
__device__ __forceinline__ void Collect(const Rounds& job, const GroupPiece& piece, Items& items) {
  __shared__ int before[kThreads];  // How many of the group's items are in earlier tiles.
  __shared__ uint16_t starts[kThreads];
  int length = 0;
  if (threadIdx.x < job.tiles) {
    const uint16_t* const own = job.starts + piece.group * job.tiles + threadIdx.x;
    starts[threadIdx.x] = own[0];
    length = own[job.tiles] - own[0];
  }
  before[threadIdx.x] = SumBefore(length);
  __syncthreads();
  int tile_begins[kCapacity / kThreads];
  ForEachItem(piece.size, [&](int i, int place) {
    const int rank = piece.number * kCapacity + Least(place, piece.size - 1);
    int tile = 0;
#pragma unroll
    for (int step = kThreads / 2; step > 0; step /= 2) {
      if (before[tile + step] <= rank) tile += step;
    }
    tile_begins[i] = tile * job.tile_keys;
    items[i] = job.sorted[tile_begins[i] + starts[tile] + rank - before[tile]];
  });
  ForEachItem(piece.size, [&](int i, int) {
    const uint32_t digit = items[i] >> kPlaceBits & ((1U << job.low_bits) - 1);
    items[i] = digit << kPositionBits | (tile_begins[i] + items[i] % kCapacity);
  });
}

static __global__ void __launch_bounds__(kThreads, 2)
    CountPieces(const __grid_constant__ Rounds job) {
  __shared__ int histogram[kThreads];
  if (!__syncthreads_or(threadIdx.x < job.groups && job.sizes[threadIdx.x] > kCapacity)) return;
  histogram[threadIdx.x] = 0;
  const GroupPiece piece = OwnPiece(job);
  if (piece.pieces <= 1) return;
  Items items;
  Collect(job, piece, items);
  ForEachItem(piece.size, [&](int i, int place) {
    if (place < piece.size) atomicAdd(&histogram[items[i] >> kPositionBits], 1);
  });
  __syncthreads();
  if (threadIdx.x < 1 << job.low_bits)
    job.counts[(blockIdx.x << job.low_bits) + threadIdx.x] = histogram[threadIdx.x];
}

static __global__ void __launch_bounds__(kThreads, 2)
    SortPieces(const __grid_constant__ Rounds job) {
  __shared__ BlockSorter sorter;
  __shared__ int shifts[kThreads];
  const SplitKernel& kernel = job.kernel;
  const GroupPiece piece = OwnPiece(job);
  if (piece.pieces == 0) return;
  Items items;
  Collect(job, piece, items);
  const int first = sorter.Sort(items, piece.size, kPositionBits).first;
  const bool has_digit = threadIdx.x < 1 << job.low_bits;
  int begin = first, in_earlier_pieces = 0;  // Of this thread's bag, in its group.
  if (piece.pieces > 1) {
    const uint16_t* const counts =
        job.counts + ((blockIdx.x - piece.number) << job.low_bits) + threadIdx.x;
    int length = 0;
#pragma unroll 8
    for (int other = 0; other < (has_digit ? piece.pieces : 0); ++other) {
      if (other == piece.number) in_earlier_pieces = length;
      length += counts[other << job.low_bits];
    }
    begin = SumBefore(length);
  }
  const int bag = (piece.group << job.low_bits) + threadIdx.x;
  if (piece.number == 0 && has_digit && bag < kernel.limit)
    kernel.offsets[bag] = piece.group_begin + begin;
  if (ThreadIndex() == 0) kernel.offsets[kernel.limit] = kernel.count;
  shifts[threadIdx.x] = piece.group_begin + begin + in_earlier_pieces - first;
  __syncthreads();
  for (int i = threadIdx.x; i < piece.size; i += kThreads) {
    const uint32_t item = sorter.sorted[i];
    kernel.positions[shifts[item >> kPositionBits] + i] = item % (1U << kPositionBits);
  }
}

inline void Split(const Stream& stream, const SplitKernel& kernel) {
  const Device device = stream.device();
  const int low_bits = SegmentPolicy::LowBitsOf(kernel.count, kernel.limit);
  const int groups = CeilDiv(kernel.limit, 1 << low_bits);
  const int tile_keys = SegmentPolicy::TileKeysOf(kernel.count);
  const int tiles = CeilDiv(kernel.count, tile_keys);
  const int pieces = groups + kernel.count / kCapacity;
  const Scratch<uint32_t> words(device, kernel.count + groups);
  const Scratch<uint16_t> halves(device, (groups + 1) * tiles + (pieces << low_bits));
  const Rounds job{kernel,        low_bits,     groups,
                   tiles,         tile_keys,    reinterpret_cast<int*>(words.data() + kernel.count),
                   halves.data(), words.data(), halves.data() + (groups + 1) * tiles};
  Clear(stream, job.sizes, groups);
  Queue(stream, SortTiles, tiles, kThreads, job);
  Queue(stream, CountPieces, pieces, kThreads, job);
  Queue(stream, SortPieces, pieces, kThreads, job);
}

}  // namespace sheaf::detail::cuda::twice

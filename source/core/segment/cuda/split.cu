// A counting pass for each digit of the keys, the highest first. The keys that agree so far are a
// *group*, and a pass splits every group by the next digit. A block takes a tile of one group.
// Counts are laid out group by group, digit by digit and tile by tile, so one scan over them all
// gives each tile its places, and the next pass its groups. Fewer keys take fewer launches, in
// split_few.cuh or split_twice.cuh.
#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/segment/cuda/split_few.cuh"
#include "sheaf/core/segment/cuda/split_twice.cuh"
#include "sheaf/core/segment/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

constexpr int kThreads = SegmentPolicy::kSplitThreads;
constexpr int kTileItems = kThreads * kRadixItems;

/// Between passes, an item is a position with the rest of its key above these bits.
constexpr int kPositionBits = 40;

struct KeyTile {
  int64_t begin;
  int size;         ///< Not above 0 if the block is spare.
  int64_t counter;  ///< Of its digit 0,
  int64_t stride;   ///< and from there to the next digit's.
  int64_t group;    ///< If it is the first tile of one, and else -1.
};

/// `Item` is the keys' type in the first pass, and then uint64_t.
template <class Item>
struct Pass {
  static constexpr bool kIsFirst = sizeof(Item) < sizeof(uint64_t);

  /// Group g has the tiles from this one up to the next group's, of which some can be spare.
  __device__ int64_t FirstTileOf(int64_t group) const {
    return group + BeginOf(group) / kTileItems;
  }
  __device__ int64_t BeginOf(int64_t group) const {
    return kIsFirst ? group * count : begins[group];
  }

  __device__ KeyTile OwnTile() const {
    int64_t group = 0;
    for (int64_t after = groups; after - group > 1;) {
      const int64_t middle = (group + after) / 2;
      (FirstTileOf(middle) <= blockIdx.x ? group : after) = middle;
    }
    const int64_t first = FirstTileOf(group);
    const int64_t begin = BeginOf(group) + (blockIdx.x - first) * kTileItems;
    return {begin, static_cast<int>(Least<int64_t>(kTileItems, BeginOf(group + 1) - begin)),
            first * digits + (blockIdx.x - first), FirstTileOf(group + 1) - first,
            first == blockIdx.x ? group : -1};
  }

  /// What is left of an item's key.
  static __device__ uint32_t RawKeyOf(Item item) {
    return kIsFirst ? item : uint64_t(item) >> kPositionBits;
  }

  __device__ void Load(int64_t first, int size, Item (&loaded)[kRadixItems]) const {
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      loaded[i] = RadixPosition(i) < size ? items[first + RadixPosition(i)] : Item(-1);
    }
  }

  const Item* items;
  int64_t count, groups;
  const int64_t* begins;  ///< Of the groups, and the end of the last.
  int shift, digits;
  int64_t* places;  ///< First the counts, and then their exclusive scan.
  uint64_t* out;
  int64_t next_groups;
  int64_t* next_begins;  ///< After the last pass, these are the bags' offsets.
};

template <class Item>
__global__ void __launch_bounds__(kThreads) CountTiles(const __grid_constant__ Pass<Item> pass) {
  __shared__ int histogram[1 << SegmentPolicy::kWideDigitBits];
  histogram[threadIdx.x] = 0;
  const KeyTile tile = pass.OwnTile();
  Item items[kRadixItems];
  pass.Load(tile.begin, tile.size, items);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    if (RadixPosition(i) < tile.size)
      atomicAdd(&histogram[pass.RawKeyOf(items[i]) >> pass.shift], 1);
  }
  __syncthreads();
  if (threadIdx.x < pass.digits)
    pass.places[tile.counter + threadIdx.x * tile.stride] = histogram[threadIdx.x];
}

/// Gives CUB's ranker the digit of an item. Padding has the last one.
template <class Item>
struct DigitOf {
  __device__ uint32_t Digit(Item item) const {
    return Least(Pass<Item>::RawKeyOf(item) >> shift, last);
  }

  int shift;
  uint32_t last;
};

/// Ranks a tile's items by digit, and writes them out in runs, half a tile at a time.
template <class Item, int kBits>
__global__ void __launch_bounds__(kThreads, 2) DealTiles(const __grid_constant__ Pass<Item> pass) {
  using Ranker = cub::BlockRadixRankMatch<kThreads, kBits, false>;
  constexpr bool kIsFirst = Pass<Item>::kIsFirst;
  constexpr int kHalf = kTileItems / 2;
  __shared__ union {
    typename Ranker::TempStorage ranker;
    uint64_t ranked[kHalf];
  } shared;
  __shared__ int64_t shifts[1 << kBits];
  const KeyTile tile = pass.OwnTile();
  const bool has_digit = threadIdx.x < pass.digits;
  const int64_t place = has_digit ? pass.places[tile.counter + threadIdx.x * tile.stride] : 0;
  const int64_t next = tile.group * pass.digits + threadIdx.x;
  if (tile.group >= 0 && has_digit && next < pass.next_groups) pass.next_begins[next] = place;
  if (ThreadIndex() == 0) pass.next_begins[pass.next_groups] = pass.count;
  if (tile.size <= 0) return;
  Item items[kRadixItems];
  int ranks[kRadixItems];
  int first_rank[1];
  pass.Load(tile.begin, tile.size, items);
  Ranker(shared.ranker)
      .RankKeys(items, ranks, DigitOf<Item>{pass.shift, pass.digits - 1U}, first_rank);
  if (has_digit) shifts[threadIdx.x] = place - first_rank[0];
#pragma unroll
  for (int done = 0; done < kTileItems; done += kHalf) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      if (ranks[i] < done || ranks[i] >= done + kHalf) continue;
      // A key of the first pass may not fit above a whole position.
      shared.ranked[ranks[i] - done] =
          kIsFirst ? uint64_t(items[i]) << 32 | RadixPosition(i) : items[i];
    }
    __syncthreads();
#pragma unroll 4
    for (int rank = done + threadIdx.x; rank < Least(tile.size, done + kHalf); rank += kThreads) {
      const uint64_t item = shared.ranked[rank - done];
      const uint32_t key = item >> (kIsFirst ? 32 : kPositionBits);
      const uint64_t position =
          kIsFirst ? tile.begin + uint32_t(item) : item & ((uint64_t{1} << kPositionBits) - 1);
      const uint64_t rest = key & ((1U << pass.shift) - 1);
      pass.out[shifts[key >> pass.shift] + rank] = rest << kPositionBits | position;
    }
  }
}

template <class Item>
void RunPass(const Stream& stream, Pass<Item> pass) {
  const int64_t tiles = pass.groups + pass.count / kTileItems;
  const Scratch<int64_t> places(stream.device(), tiles * pass.digits);
  pass.places = places.data();
  Queue(stream, CountTiles<Item>, tiles, kThreads, pass);
  ScanInPlace(stream, places.data(), tiles * pass.digits);
  Queue(stream,
        pass.digits <= 16        ? DealTiles<Item, 4>
        : pass.digits <= kDigits ? DealTiles<Item, kDigitBits>
                                 : DealTiles<Item, SegmentPolicy::kWideDigitBits>,
        tiles, kThreads, pass);
}

template <class Key>
void Split(const Stream& stream, const SplitKernel& kernel) {
  const int64_t count = kernel.count;
  const int bits = BitsFor(kernel.limit);
  const int passes = Greatest<int>(1, CeilDiv(bits, SegmentPolicy::kWideDigitBits));

  // The passes share the bits evenly, unless the last one's groups would not fill their tiles. Then
  // the later ones take all that they can.
  const bool is_sparse = count < 2 * kTileItems * (kernel.limit >> (bits / passes));
  // Each is for the pass that has `left` more after it.
  const auto shift_of = [&](int left) {
    return is_sparse ? Least(64 - kPositionBits, left * SegmentPolicy::kWideDigitBits)
                     : bits * left / passes;
  };
  const auto groups_of = [&](int left) {
    return CeilDiv(kernel.limit, int64_t{1} << shift_of(left));
  };
  const Scratch<uint64_t> spare(stream.device(), passes > 1 ? count : 0);
  const Scratch<int64_t> spare_offsets(stream.device(), passes > 1 ? groups_of(1) + 1 : 0);
  // Passes take turns at the two pairs of buffers, so that the last one writes the results.
  const auto items_of = [&](int left) {
    return left % 2 ? spare.data() : reinterpret_cast<uint64_t*>(kernel.positions);
  };
  const auto begins_of = [&](int left) { return left % 2 ? spare_offsets.data() : kernel.offsets; };

  int left = passes - 1;
  RunPass<Key>(stream, {static_cast<const Key*>(kernel.keys.data), count, 1, nullptr,
                        shift_of(left), static_cast<int>(groups_of(left)), nullptr, items_of(left),
                        groups_of(left), begins_of(left)});
  while (left-- > 0) {
    RunPass<uint64_t>(stream, {items_of(left + 1), count, groups_of(left + 1), begins_of(left + 1),
                               shift_of(left), 1 << (shift_of(left + 1) - shift_of(left)), nullptr,
                               items_of(left), groups_of(left), begins_of(left)});
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SplitKernel& kernel) {
  const cuda::Stream stream(device);
  if (SegmentPolicy::SplitsAtOnce(kernel.count, kernel.limit))
    return cuda::SplitAtOnce(stream, kernel);
  if (SegmentPolicy::SplitsInTwoRounds(kernel.count, kernel.limit))
    return cuda::twice::Split(stream, kernel);
  kernel.keys.are_bytes ? cuda::Split<uint8_t>(stream, kernel)
                        : cuda::Split<int32_t>(stream, kernel);
}

}  // namespace sheaf::detail

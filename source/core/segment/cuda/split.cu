// Two ways, by the limit:
// - Up to 256 keys: one counting pass. Each tile is counted, the counts are scanned key by key, and
//   each tile ranks its keys and writes its positions in runs.
// - More: a radix sort of the positions on the bits that the keys use, then a search for each
// offset.
#include <cub/device/device_radix_sort.cuh>

#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

/// Any key out of range becomes `limit`.
template <class Key>
__device__ uint32_t Clamped(Key key, int64_t limit) {
  return Least<uint64_t>(int64_t{key}, limit);
}

/// Loads a tile, padded with `limit`.
template <class Key>
__device__ void LoadTile(const Key* keys, int64_t count, int limit,
                         uint32_t (&items)[kRadixItems]) {
  const int64_t first = int64_t{blockIdx.x} * kRadixTile;
  const int size = Least<int64_t>(count - first, kRadixTile);
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    items[i] = Clamped(RadixPosition(i) < size ? keys[first + RadixPosition(i)] : limit, limit);
  }
}

template <uint32_t kMost>
struct Digits {
  __device__ uint32_t Digit(uint32_t key) const { return Least(key, kMost); }
};

/// counts[key, tile]. Bad keys go uncounted.
template <class Key>
__global__ void __launch_bounds__(kDigits)
    CountTiles(const Key* keys, int64_t count, int limit, int64_t* counts) {
  uint32_t items[kRadixItems];
  LoadTile(keys, count, limit, items);
  const int found = CountDigits(items, Digits<kDigits>());
  if (threadIdx.x < limit) counts[int64_t{threadIdx.x} * gridDim.x + blockIdx.x] = found;
}

/// `places` is the exclusive scan of the counts, with the total after it.
template <class Key>
__global__ void __launch_bounds__(kDigits)
    DealTiles(const Key* keys, int64_t count, int limit, const int64_t* places, int64_t* members,
              int64_t* offsets) {
  __shared__ DigitRanker::TempStorage rank_storage;
  __shared__ uint32_t ranked[kRadixTile];
  __shared__ int64_t shifts[kDigits];
  const int64_t total = places[int64_t{limit} * gridDim.x];
  const int64_t place =
      threadIdx.x < limit ? places[int64_t{threadIdx.x} * gridDim.x + blockIdx.x] : 0;
  if (blockIdx.x == 0) {
    if (threadIdx.x < limit) offsets[threadIdx.x] = place;
    if (threadIdx.x == 0) offsets[limit] = total;
  }
  if (total != count) return;

  uint32_t items[kRadixItems];
  int ranks[kRadixItems];
  int first_rank[1];
  LoadTile(keys, count, limit, items);
  DigitRanker(rank_storage).RankKeys(items, ranks, Digits<kDigits - 1>(), first_rank);
  shifts[threadIdx.x] = place - first_rank[0];
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) ranked[ranks[i]] = items[i] * kRadixTile + RadixPosition(i);
  __syncthreads();
  const int64_t first = int64_t{blockIdx.x} * kRadixTile;
  const int size = Least<int64_t>(count - first, kRadixTile);
  for (int rank = threadIdx.x; rank < size; rank += kDigits) {
    members[shifts[ranked[rank] / kRadixTile] + rank] = first + ranked[rank] % kRadixTile;
  }
}

template <class Key>
void SplitByCounting(const Stream& stream, const SplitKernel& kernel, int64_t* offsets) {
  const auto* keys = static_cast<const Key*>(kernel.keys);
  const int limit = static_cast<int>(kernel.limit);
  const int64_t tiles = CeilDiv(kernel.count, kRadixTile);
  const Scratch<int64_t> places(stream.device(), tiles * limit + 1);
  Check(cudaMemsetAsync(&places[tiles * limit], 0, sizeof(int64_t), stream), "clearing memory");
  Queue(stream, CountTiles<Key>, tiles, kDigits, keys, kernel.count, limit, places.data());
  ScanInPlace(stream, places.data(), tiles * limit + 1);
  Queue(stream, DealTiles<Key>, tiles, kDigits, keys, kernel.count, limit, places.data(),
        kernel.members, offsets);
}

template <class Key, class Position>
struct Pair {
  __device__ void operator()(int64_t i) const {
    clamped[i] = Clamped(keys[i], limit);
    positions[i] = i;
  }
  const Key* keys;
  int64_t limit;
  uint32_t* clamped;
  Position* positions;
};

struct FindOffset {
  __device__ void operator()(int64_t key) const {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      sorted[middle] < key ? low = middle + 1 : high = middle;
    }
    offsets[key] = low;
  }
  const uint32_t* sorted;
  int64_t count;
  int64_t* offsets;
};

template <class Position>
struct Widen {
  __device__ void operator()(int64_t i) const { members[i] = positions[i]; }
  const Position* positions;
  int64_t* members;
};

template <class Key, class Position>
void SplitBySorting(const Stream& stream, const SplitKernel& kernel, int64_t* offsets) {
  const int64_t count = kernel.count;
  // Until the last step, the members' memory serves as both buffers of keys.
  auto* const borrowed = reinterpret_cast<uint32_t*>(kernel.members);
  const Scratch<Position> scratch(stream.device(), 2 * count);
  cub::DoubleBuffer<uint32_t> keys(borrowed, borrowed + count);
  cub::DoubleBuffer<Position> positions(scratch.data(), scratch.data() + count);
  Loop(stream, count,
       Pair<Key, Position>{static_cast<const Key*>(kernel.keys), kernel.limit, keys.Current(),
                           positions.Current()});
  RunCub(stream, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, positions,
                                           static_cast<Position>(count), 0,
                                           BitsFor(kernel.limit + 1), stream);
  });
  Loop(stream, kernel.limit + 1, FindOffset{keys.Current(), count, offsets});
  Loop(stream, count, Widen<Position>{positions.Current(), kernel.members});
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SplitKernel& kernel) {
  const cuda::Stream stream(device);
  const Scratch<int64_t> offsets(device, kernel.limit + 1);
  VisitAmong<int32_t, int64_t>(kernel.dtype, [&]<class Key>(Key) {
    if (kernel.limit <= cuda::kDigits) {
      cuda::SplitByCounting<Key>(stream, kernel, offsets.data());
    } else if (kernel.count <= std::numeric_limits<int32_t>::max()) {
      cuda::SplitBySorting<Key, uint32_t>(stream, kernel, offsets.data());
    } else {
      cuda::SplitBySorting<Key, uint64_t>(stream, kernel, offsets.data());
    }
  });
  CopyBytes(kernel.offsets, Device::Cpu(), offsets.data(), device,
            (kernel.limit + 1) * int64_t{sizeof(int64_t)});
}

}  // namespace sheaf::detail

// The first few of each slice. In a short one, a warp picks them one by one. In others, select.cu
// finds the last one that is wanted; those up to it are collected, in any order, and a block sorts
// them.
#include "sheaf/core/order/cuda/slices.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {
namespace {

template <class Key, int kKeys>
__global__ void __launch_bounds__(SlicePolicy::kShortThreads)
    PickFromShort(const __grid_constant__ Division division,
                  const __grid_constant__ SortKernel sort) {
  KeySlice<Key> slice;
  if (!division.ShortSlice(slice)) return;
  Key keys[kKeys];
  unsigned left = 0;  // A bit for each key that has not been picked.
#pragma unroll
  for (int k = 0; k < kKeys; ++k) {
    const bool is_real = k * kWarp + Lane() < slice.length;
    keys[k] = is_real ? slice[k * kWarp + Lane()] : 0;
    left |= unsigned{is_real} << k;
  }
  int picked = 0;
  for (int rank = 0; rank < sort.top; ++rank) {
    Key least = kHighestKey<Key>;
    int position = INT32_MAX;
#pragma unroll
    for (int k = kKeys - 1; k >= 0; --k) {
      if ((left >> k & 1) && keys[k] <= least) least = keys[k], position = k * kWarp + Lane();
    }
    position = LeastInWarp(LeastInWarp(least) == least ? position : INT32_MAX);
    if (position % kWarp == Lane()) left &= ~(1U << position / kWarp % kWarp);
    if (rank == Lane()) picked = position;
  }
  sort.Emit(slice, Lane(), picked);
}

/// A key and a position as one number, which orders them by the key first.
template <class Key>
using Packed = std::conditional_t<sizeof(Key) == 4, int64_t, __int128_t>;

template <class Key>
__device__ Packed<Key> Pack(Key key, int64_t position) {
  return Packed<Key>{key} << 32 | static_cast<uint32_t>(position);
}

template <class Key>
struct Collecting {
  /// Adds the share's elements that are wanted to `list`.
  __device__ void Collect(const Share<Key>& share, Packed<Key>* list, int* count) const {
    const KeySlice<Key>& slice = share.slice;
    const int64_t position = lasts[slice.cell].lower;
    const Packed<Key> last = Pack(slice[position], position);
    for (int done = threadIdx.x; done < share.size;
         done += SlicePolicy::kLoadsInFlight * blockDim.x) {
      Key keys[SlicePolicy::kLoadsInFlight];
      slice.ByMask([&](const KeySlice<Key>& own) {
#pragma unroll
        for (int k = 0; k < SlicePolicy::kLoadsInFlight; ++k)
          keys[k] = own[share.first + Least<int>(done + k * blockDim.x, share.size - 1)];
      });
#pragma unroll
      for (int k = 0; k < SlicePolicy::kLoadsInFlight; ++k) {
        const int i = done + k * blockDim.x;
        const Packed<Key> own = Pack(keys[k], share.first + i);
        if (i < share.size && own <= last) list[atomicAdd(count, 1)] = own;
      }
    }
  }

  /// A bitonic network, in which places past the count are as good as the highest.
  __device__ void SortAndEmit(const KeySlice<Key>& slice, Packed<Key>* list) const {
    const int count = Least(sort.top, slice.length);
    const int pairs = (1 << (32 - __clz(count - 1))) / 2;
    for (int half = 1; half < count; half *= 2) {
      for (int gap = half; gap > 0; gap /= 2) {
        __syncthreads();
#pragma unroll 2
        for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
          const int i = 2 * pair - (pair & (gap - 1));
          const int j = i ^ (gap == half ? 2 * half - 1 : gap);
          if (j >= count) continue;
          const Packed<Key> a = list[i], b = list[j];
          if (b < a) list[i] = b, list[j] = a;
        }
      }
    }
    __syncthreads();
    for (int rank = threadIdx.x; rank < count; rank += blockDim.x)
      sort.Emit(slice, rank, static_cast<uint32_t>(list[rank]));
  }

  Division division;
  SortKernel sort;
  const Neighbours* lasts;
  Packed<Key>* lists;  ///< For long slices: room for `top`, and a count, at each one's first slot.
  int* counts;
};

template <class Key>
__global__ void __launch_bounds__(SlicePolicy::kSelectThreads)
    CollectFromLong(const __grid_constant__ Collecting<Key> job) {
  job.division.template ForEachShare<Key, true>([&](const Share<Key>& share) {
    const int64_t first = share.slot - share.number;
    job.Collect(share, job.lists + first * job.sort.top, job.counts + first);
  });
}

template <class Key, bool kOfLong>
__global__ void __launch_bounds__(SlicePolicy::kSelectThreads)
    SortCollected(const __grid_constant__ Collecting<Key> job) {
  extern __shared__ __align__(16) char memory[];
  __shared__ int count;
  auto* const list = reinterpret_cast<Packed<Key>*>(memory);
  job.division.template ForEachShare<Key, kOfLong>([&](const Share<Key>& share) {
    if (share.number > 0) return;
    if (kOfLong) {
      for (int i = threadIdx.x; i < job.sort.top; i += blockDim.x)
        list[i] = job.lists[share.slot * job.sort.top + i];
    } else {
      if (threadIdx.x == 0) count = 0;
      __syncthreads();
      job.Collect(share, list, &count);
    }
    job.SortAndEmit(share.slice, list);
  });
}

}  // namespace

template <class Key>
void SelectTop(const Stream& stream, const Division& division, const SortKernel& sort) {
  const Device device = stream.device();
  const int keys = division.short_rows / kWarp;
  if (keys > 1) {
    Queue(stream,
          keys == 2   ? PickFromShort<Key, 2>
          : keys == 8 ? PickFromShort<Key, 8>
                      : PickFromShort<Key, 32>,
          division.short_blocks(), SlicePolicy::kShortThreads, division, sort);
  }
  const Scratch<Neighbours> lasts(device, division.cells());
  RunOnCuda(device, SelectKernel{.slices = sort.slices, .out = lasts.data(), .top = sort.top});
  const Scratch<Packed<Key>> lists(device, division.slots() * sort.top);
  const Scratch<int> counts(device, division.slots());
  const Collecting<Key> job{division, sort, lasts.data(), lists.data(), counts.data()};
  [[maybe_unused]] const size_t bytes = sort.top * sizeof(Packed<Key>);
  const int threads =
      SlicePolicy::SelectThreadsFor(Greatest(division.typical_length(), 8 * sort.top));
  Queue(stream, SortCollected<Key, false>, division.single_blocks(), {threads, bytes}, job);
  if (division.slots() == 0) return;
  Clear(stream, counts.data(), division.slots());
  Queue(stream, CollectFromLong<Key>, division.slots(), SlicePolicy::kSelectThreads, job);
  Queue(stream, SortCollected<Key, true>, division.slots(), {SlicePolicy::kSelectThreads, bytes},
        job);
}

template void SelectTop<int32_t>(const Stream&, const Division&, const SortKernel&);
template void SelectTop<int64_t>(const Stream&, const Division&, const SortKernel&);

}  // namespace sheaf::detail::cuda

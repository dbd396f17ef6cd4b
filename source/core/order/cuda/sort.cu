// Sorting, by the slice's length:
// - Up to 32: each lane of a warp counts the keys before its own.
// - Up to 4096: a block sorts it in registers, with the smallest of four tiles that holds it.
// - Longer: radix_sort.cu.
// Where only a few are wanted, top.cu takes the place of the last two.
#include <cub/block/block_radix_sort.cuh>

#include "sheaf/core/order/cuda/slices.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

template <class Key>
__global__ void SortShort(const __grid_constant__ Division division,
                          const __grid_constant__ SortKernel kernel) {
  KeySlice<Key> slice;
  if (!division.ShortSlice(slice)) return;
  const bool active = Lane() < slice.length;
  const Key key = active ? slice[Lane()] : Key{0};
  const int rank = RankInWarp(key, slice.length, [](int, bool) {});
  if (active) kernel.Emit(slice, rank, Placed<Key>{key, Lane()});
}

/// For slices longer than `above`.
template <class Key, int kThreads, int kItems>
__global__ void __launch_bounds__(kThreads, kItems > 8 ? 2 : 1024 / kThreads)
    SortPiece(const __grid_constant__ Division division, const __grid_constant__ SortKernel kernel,
              int above) {
  using Sorter = cub::BlockRadixSort<Key, kThreads, kItems, int>;
  __shared__ typename Sorter::TempStorage storage;
  division.ForEachShare<Key, false>([&](const Share<Key>& share) {
    const KeySlice<Key>& slice = share.slice;
    if (slice.length <= above || slice.length > kThreads * kItems) return;
    Key keys[kItems];
    int positions[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      positions[i] = threadIdx.x * kItems + i;
      keys[i] = positions[i] < slice.length ? slice[positions[i]] : kHighestKey<Key>;
    }
    Sorter(storage).SortBlockedToStriped(keys, positions);
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      kernel.Emit(slice, i * kThreads + threadIdx.x, Placed<Key>{keys[i], positions[i]});
  });
}

template <class Key, int kThreads, int kItems>
int SortPieces(const Stream& stream, const Division& division, const SortKernel& kernel,
               int above) {
  const Layout& layout = kernel.slices.layout;
  if (layout.longest > above && (layout.offsets || layout.longest <= kThreads * kItems)) {
    Queue(stream, SortPiece<Key, kThreads, kItems>, division.single_blocks(), kThreads, division,
          kernel, above);
  }
  return kThreads * kItems;
}

template <class Key>
void SortAs(const Stream& stream, const SortKernel& kernel) {
  const int64_t longest = kernel.slices.layout.longest;
  const bool selects =
      kernel.top > 0 && kernel.top <= SlicePolicy::kMostSelected && longest > kWarp &&
      longest <= UINT32_MAX &&
      kernel.top <= Greatest(longest / SlicePolicy::kSelectedShare, SlicePolicy::kMostPicked);
  const Division division(kernel.slices, stream.device(),
                          selects ? SlicePolicy::kSelectedPiece : SlicePolicy::kSortedPiece,
                          selects ? kernel.top : 0);
  if (division.short_rows == kWarp)
    Queue(stream, SortShort<Key>, division.short_blocks(), SlicePolicy::kShortThreads, division,
          kernel);
  if (selects) return SelectTop<Key>(stream, division, kernel);
  int done = SortPieces<Key, 32, 8>(stream, division, kernel, kWarp);
  done = SortPieces<Key, 128, 8>(stream, division, kernel, done);
  done = SortPieces<Key, 256, 8>(stream, division, kernel, done);
  SortPieces<Key, 256, SlicePolicy::kSortedPiece / 256>(stream, division, kernel, done);
  if (division.slots() > 0) SortLongSlices<Key>(stream, division, kernel);
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SortKernel& kernel) {
  const cuda::Stream stream(device);
  VisitKey(kernel.slices, [&]<class Key>(Key) { cuda::SortAs<Key>(stream, kernel); });
}

}  // namespace sheaf::detail

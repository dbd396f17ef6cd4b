// The mode, by the slice's length:
// - Up to 32: each lane of a warp finds the lanes that match it.
// - Up to 4096: a block counts the keys in a hash table in shared memory.
// - Longer: the keys are sorted, and three passes find the count, the key and its first position.
#include "sheaf/core/order/cuda/slices.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

template <class Key>
__global__ void ModeOfShort(const __grid_constant__ Division division,
                            const __grid_constant__ ModeKernel kernel) {
  KeySlice<Key> slice;
  if (!division.ShortSlice(slice)) return;
  const Key key = Lane() < slice.length ? slice[Lane()] : 0;
  const bool active = Lane() < slice.length && slice.Keeps(Lane(), key);
  const unsigned same = __match_any_sync(kAllLanes, key) & __ballot_sync(kAllLanes, active);
  const int count = active ? __popc(same) : 0;
  const int most = -LeastInWarp(-count);
  const Key mode = LeastInWarp(count == most ? key : kHighestKey<Key>);
  const int position = __ffs(__ballot_sync(kAllLanes, active && key == mode)) - 1;
  if (Lane() == 0) kernel.Emit(slice, position, most);
}

/// Four entries for each element where they fit, and two at least.
SHEAF_SHARED int EntriesFor(int64_t size) {
  return Least<int64_t>(4 * size, 2 * SlicePolicy::kSortedPiece);
}

/// An entry is 0 while it is free, and then the position of one element above a count of its
/// equals.
template <class Key, bool kOmits>
__global__ void ModeOfPiece(const __grid_constant__ Division division,
                            const __grid_constant__ ModeKernel kernel) {
  constexpr int kCountBits = 16;
  constexpr unsigned kCountMask = (1U << kCountBits) - 1;
  extern __shared__ unsigned table[];
  division.ForEachShare<Key, false>([&](const Share<Key>& share) {
    KeySlice<Key> slice = share.slice;
    if (!kOmits) slice.mask = nullptr;
    const auto keeps = [&](int position, Key key) { return !kOmits || slice.Keeps(position, key); };
    const unsigned entries = EntriesFor(share.size);
    for (int i = threadIdx.x; i < entries; i += blockDim.x) table[i] = 0;
    __syncthreads();
    int most = 0;
    Key mode = kHighestKey<Key>;
    for (int i = threadIdx.x; i < share.size; i += blockDim.x) {
      const Key key = slice[i];
      if (!keeps(i, key)) continue;
      const uint64_t mixed = (key ^ key >> 15) * 0x9e3779b97f4a7c15;
      int count = 1;
      for (unsigned at = __umulhi(mixed >> 32, entries);; at = at + 1 < entries ? at + 1 : 0) {
        const unsigned entry = atomicCAS(&table[at], 0, i << kCountBits | 1);
        if (entry == 0) break;
        if (slice[entry >> kCountBits] != key) continue;
        count += atomicAdd(&table[at], 1) & kCountMask;
        break;
      }
      // Whoever adds a key last sees its full count.
      if (count > most || (count == most && key < mode)) {
        most = count;
        mode = key;
      }
    }
    const int best = -LeastInBlock(-most);
    mode = LeastInBlock(most == best ? mode : kHighestKey<Key>);
    int position = threadIdx.x;
    while (position < share.size && (slice[position] != mode || !keeps(position, mode)))
      position += blockDim.x;
    position = LeastInBlock(position);
    if (threadIdx.x == 0) kernel.Emit(slice, position, best);
  });
}

/// What the passes over a long slice have found. Each is a minimum, so the order of blocks is no
/// matter.
struct Findings {
  long long minus_count, sorted_at, position;
};

enum class Pass { Count, Key, Position, Emit };

/// How often the key at `i` occurs from there on.
template <class Key>
__device__ int64_t Repeats(const Key* sorted, int64_t i, int64_t length) {
  const auto within = [&](int64_t count) {
    return i + count <= length && sorted[i + count - 1] == sorted[i];
  };
  int64_t count = 1;
  while (within(2 * count)) count *= 2;
  for (int64_t step = count / 2; step > 0; step /= 2) count += within(count + step) ? step : 0;
  return count;
}

template <class Key, bool kOmits>
__global__ void ModeOfLong(const __grid_constant__ Division division,
                           const __grid_constant__ ModeKernel kernel, const Key* keys,
                           Findings* all, Pass pass) {
  division.ForEachShare<Key, true>([&](const Share<Key>& share) {
    KeySlice<Key> slice = share.slice;
    if (!kOmits) slice.mask = nullptr;
    const Key* const sorted = keys + slice.start;
    Findings& found = all[share.slot - share.number];
    // What is left out has been sorted to the front.
    const int64_t skipped = kOmits ? slice.length - kernel.kept[slice.cell] : 0;
    const bool is_empty = skipped == slice.length;
    if (pass == Pass::Emit && share.number == 0)
      kernel.Emit(slice, is_empty ? 0 : found.position, is_empty ? 0 : -found.minus_count);
    if (pass == Pass::Emit || is_empty) return;
    const int64_t reach = pass == Pass::Key ? -found.minus_count - 1 : 0;
    const Key mode = pass == Pass::Position ? sorted[found.sorted_at] : 0;
    int64_t least = kHighestKey<int64_t>;
#pragma unroll 4
    for (int k = threadIdx.x; k < share.size; k += blockDim.x) {
      const int64_t i = share.first + k;
      if (pass == Pass::Count) {
        if (i == skipped || (i > skipped && sorted[i - 1] != sorted[i]))
          least = Least(least, -Repeats(sorted, i, slice.length));
      } else if (pass == Pass::Key
                     ? i >= skipped && i + reach < slice.length && sorted[i + reach] == sorted[i]
                     : slice[i] == mode && (!kOmits || slice.Keeps(i, mode))) {
        least = Least(least, i);
      }
    }
    least = LeastInBlock(least);
    if (threadIdx.x > 0) return;
    atomicMin(pass == Pass::Count ? &found.minus_count
              : pass == Pass::Key ? &found.sorted_at
                                  : &found.position,
              least);
  });
}

template <class Key>
void ModeAs(const Stream& stream, const ModeKernel& kernel) {
  const Layout& layout = kernel.slices.layout;
  const Division division(kernel.slices, stream.device(), SlicePolicy::kSortedPiece);
  Queue(stream, ModeOfShort<Key>, division.short_blocks(), SlicePolicy::kShortThreads, division,
        kernel);
  // The table and the block grow with the longest slice, so no length is slower than its
  // neighbours.
  const int64_t warps = Least<int64_t>(CeilDiv(layout.longest, SlicePolicy::kModeKeys * kWarp),
                                       SlicePolicy::kModeWarps);
  Queue(stream, kernel.slices.omits ? ModeOfPiece<Key, true> : ModeOfPiece<Key, false>,
        division.single_blocks(),
        {static_cast<int>(warps) * kWarp, EntriesFor(layout.longest) * sizeof(unsigned)}, division,
        kernel);
  if (division.slots() == 0) return;
  const Scratch<Key> keys(stream.device(), layout.rows * layout.inner);
  SortLongSlices<Key>(stream, division, {kernel.slices, 0, nullptr, keys.data()});
  const Scratch<Findings> findings(stream.device(), division.slots());
  SetBytes(stream, findings.data(), division.slots(), 0x7f);
  for (const Pass pass : {Pass::Count, Pass::Key, Pass::Position, Pass::Emit}) {
    Queue(stream, kernel.slices.omits ? ModeOfLong<Key, true> : ModeOfLong<Key, false>,
          division.slots(), pass == Pass::Emit ? 1 : SlicePolicy::kLongModeThreads, division,
          kernel, keys.data(), findings.data(), pass);
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ModeKernel& kernel) {
  const cuda::Stream stream(device);
  VisitKey(kernel.slices, [&]<class Key>(Key) { cuda::ModeAs<Key>(stream, kernel); });
}

}  // namespace sheaf::detail

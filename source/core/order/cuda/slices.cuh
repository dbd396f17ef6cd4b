// What the GPU's order kernels share. Slices come in three lengths: a short one gets a warp, one
// that is a single piece of the plan gets a block, and a longer one gets a block for each piece.
#pragma once

#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/order/cuda/policy.cuh"
#include "sheaf/core/order/kernels.h"
#include "sheaf/core/segment/plan.h"

namespace sheaf::detail::cuda {

/// A block's share of a slice.
template <class Key>
struct Share {
  KeySlice<Key> slice;
  int64_t first;   ///< Its first position,
  int size;        ///< and how many it has.
  int64_t slot;    ///< Unique among the pieces of long slices, and consecutive in each; or -1.
  int64_t number;  ///< Among the pieces of its slice.
};

/// The slices, and how they are divided among warps and blocks.
struct Division {
  /// `top` is how many of each slice are selected, if a few are.
  Division(const KeySlices& all, Device device, int64_t piece_rows, int64_t top = 0)
      : slices(all),
        short_rows(kWarp *
                   (top > 0 && top <= SlicePolicy::kMostPicked
                        ? SlicePolicy::PickedKeysFor(all.layout.longest, all.layout.is_ragged())
                        : 1)),
        plan(PlanFor(all.layout, device, {short_rows, 0, piece_rows})),
        by_inner(all.layout.inner),
        by_piece_rows(piece_rows) {}

  int64_t cells() const { return slices.layout.bags * slices.layout.inner; }
  int64_t slots() const { return plan.most.slots * slices.layout.inner; }
  int64_t short_blocks() const {
    return plan.has_short_bags ? CeilDiv(cells(), SlicePolicy::kShortThreads / kWarp) : 0;
  }
  int64_t typical_length() const {
    return slices.layout.rows / Greatest<int64_t>(plan.most.wholes, 1);
  }
  int64_t single_blocks() const {
    const Layout& layout = slices.layout;
    const int64_t worth = layout.rows * layout.inner / SlicePolicy::kBlockElements;
    const int64_t most = plan.most.wholes * layout.inner;
    return layout.offsets ? Least(most, worth + SlicePolicy::kSpareBlocks) : most;
  }

  /// The slice for `cell`, by default the calling warp's; false if there is none that is short.
  template <class Key>
  __device__ bool ShortSlice(KeySlice<Key>& slice, int64_t cell = ThreadIndex() / kWarp) const {
    const int64_t bag = slices.layout.inner == 1 ? cell : cell / by_inner;
    if (bag >= slices.layout.bags) return false;
    slice = slices.At<Key>(bag, cell - bag * slices.layout.inner);
    return slice.length <= short_rows;
  }

  /// Calls `body(share)` for this block's piece of the long slices, or for its slices of one piece.
  /// Neighbouring blocks take neighbouring columns, which share cache lines if bags have members.
  template <class Key, bool kOfLong, class Body>
  __device__ __forceinline__ void ForEachShare(const Body& body) const {
    const Portions& portions = plan.exactly();
    const int64_t end = (kOfLong ? portions.slots : portions.wholes) * slices.layout.inner;
#pragma unroll 1
    for (int64_t i = blockIdx.x; i < end; i += gridDim.x) {
      if (i != blockIdx.x) __syncthreads();
      const int64_t number = i / by_inner;
      const int64_t column = i - number * slices.layout.inner;
      const Piece piece = plan.PieceAt(slices.layout, kOfLong ? number : portions.slots + number);
      const KeySlice<Key> slice = slices.At<Key>(piece.bag, column);
      body(Share<Key>{slice, piece.begin - slice.begin, static_cast<int>(piece.end - piece.begin),
                      kOfLong ? column * plan.most.slots + piece.slot : -1,
                      (piece.begin - slice.begin) / by_piece_rows});
      if (kOfLong) return;  // These have a block each.
    }
  }

  __device__ int64_t PiecesOf(int64_t length) const {
    return (length + plan.piece_rows - 1) / by_piece_rows;
  }

  KeySlices slices;
  int short_rows;
  Plan plan;
  Divider by_inner, by_piece_rows;
};

/// Among the first `count` lanes, how many have a smaller key, or an equal one and come earlier.
/// `visit(lane, is_before)` is called for each of them.
template <class Key, class Visitor>
__device__ int RankInWarp(Key key, int count, const Visitor& visit) {
  int rank = 0;
#pragma unroll 8
  for (int lane = 0; lane < count; ++lane) {
    const Key other = __shfl_sync(kAllLanes, key, lane);
    const bool is_before = other < key || (other == key && lane < Lane());
    rank += is_before;
    visit(lane, is_before);
  }
  return rank;
}

template <class T>
__device__ T LeastInWarp(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, int32_t>) {
    return __reduce_min_sync(kAllLanes, value);
  } else
#endif
  {
    for (int gap = 1; gap < kWarp; gap *= 2)
      value = Least(value, __shfl_xor_sync(kAllLanes, value, gap));
    return value;
  }
}

/// Every thread of the block must call it, and gets the result.
template <class T>
__device__ T LeastInBlock(T value) {
  __shared__ T of_warp[kWarp];
  value = LeastInWarp(value);
  __syncthreads();
  if (Lane() == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  return LeastInWarp(Lane() < blockDim.x / kWarp ? of_warp[Lane()] : value);
}

template <class Key>
__device__ Placed<Key> LeastInBlock(const Placed<Key>& own) {
  const Key key = LeastInBlock(own.key);
  return {key, LeastInBlock(own.key == key ? own.position : kHighestKey<int64_t>)};
}

/// Runs a SortKernel on the slices that are longer than kSortedPiece. This is in radix_sort.cu.
template <class Key>
void SortLongSlices(const Stream& stream, const Division& division, const SortKernel& sort);

/// Runs a SortKernel that wants up to kMostSelected, where the pieces are kSelectedPiece long; for
/// short slices, only if it wants up to kMostPicked. This is in top.cu.
template <class Key>
void SelectTop(const Stream& stream, const Division& division, const SortKernel& sort);

}  // namespace sheaf::detail::cuda

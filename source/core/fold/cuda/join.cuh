// Merges the pieces of each long bag, in a fixed order.
#pragma once

#include "sheaf/core/fold/cuda/fold.cuh"

namespace sheaf::detail::cuda {

/// A block's states must fit in its shared memory.
template <class J>
inline constexpr int kMostJoinThreads = FoldPolicy::kJoinThreads /
                                        (J::kJoinedFields * sizeof(typename J::T) > 40 ? 2 : 1);

/// A slice of so many pieces gets 2 to this power of a block's threads.
SHEAF_SHARED int DownBitsFor(int64_t pieces, int threads) {
  int bits = 0;
  while (2 << bits <= threads && int64_t{FoldPolicy::kJoinedPieces} << bits < pieces) ++bits;
  return bits;
}

/// Joins the heavy or the light ones among the slices from `first` on.
template <class J>
__device__ __forceinline__ void JoinSlices(const J& job, bool heavy, int64_t first, int64_t slices,
                                           int down_bits) {
  using Sum = Accumulator<J, 1, J::kJoined>;
  using State = typename Sum::State;
  __shared__ State tree[kMostJoinThreads<J>];
  const int64_t inner = job.layout.inner;
  const int across = blockDim.x >> down_bits;
  const int rank = threadIdx.x / across;
  const int64_t slice = first + threadIdx.x % across;
  const int64_t column = slice % inner;
  CutBag cut = slice < slices ? job.plan.CutAt(job.layout, slice / inner, heavy) : CutBag{};
  if (!heavy && cut.pieces > Portions::kLightPieces) cut = {};
  const int64_t plane = job.plan.most.slots * inner;
  const auto* const kept = job.partials + cut.slot * inner + column;
  Sum sum(job);
  State& state = sum.states[0];
#pragma unroll 4
  for (int64_t piece = rank; piece < cut.pieces; piece += 1 << down_bits) {
    State next;
#pragma unroll
    for (int f = 0; f < Sum::kFields; ++f) next.field[f] = kept[f * plane + piece * inner];
    state = sum.reducer().Merge(state, next);
  }
  for (int half = 1 << down_bits >> 1; half > 0; half /= 2) {
    if (rank >= half && rank < 2 * half) tree[threadIdx.x] = state;
    __syncthreads();
    if (rank < half) state = sum.reducer().Merge(state, tree[threadIdx.x + half * across]);
  }
  if (cut.pieces == 0 || rank > 0) return;
  int64_t skipped = 0;
  if constexpr (IsIndexed(J::kFold)) {
    const auto number = static_cast<int64_t>(state.field[ExtremeFields::kPosition]);
    skipped = number * job.plan.piece_rows;
    state.field[ExtremeFields::kPosition] = kept[Sum::kFields * plane + number * inner];
  }
  const int64_t begin = job.layout.Begin(cut.bag);
  sum.Emit(cut.bag, column, begin, job.layout.Begin(cut.bag + 1) - begin, skipped);
}

template <class J>
__global__ void __launch_bounds__(kMostJoinThreads<J>) JoinPieces(const __grid_constant__ J job) {
  const Portions portions = job.plan.exactly();
  // The last blocks start on the light ones.
#pragma unroll 1
  for (int turn = 0; turn < 2; ++turn) {
    const bool heavy = turn == 0;
    if (!heavy && portions.cuts == portions.heavy_cuts) return;
    const int64_t slices = (heavy ? portions.heavy_cuts : portions.cuts) * job.layout.inner;
    const int down_bits = DownBitsFor(
        heavy ? portions.most_pieces : Least(portions.most_pieces, Portions::kLightPieces),
        blockDim.x);
    const int64_t across = blockDim.x >> down_bits;
    for (int64_t first = (heavy ? blockIdx.x : gridDim.x - 1 - blockIdx.x) * across; first < slices;
         first += gridDim.x * across) {
      __syncthreads();
      JoinSlices(job, heavy, first, slices, down_bits);
    }
  }
}

template <class J>
void Join(const Stream& stream, const J& job) {
  const Portions& most = job.plan.most;
  const int down_bits = DownBitsFor(most.most_pieces, kMostJoinThreads<J>);
  const int threads = Least(kMostJoinThreads<J>, Greatest(FoldPolicy::kFewestJoinThreads,
                                                          FoldPolicy::kJoinedSlices << down_bits));
  const int64_t blocks = CeilDiv(most.cuts * job.layout.inner, threads >> down_bits);
  Queue(stream, JoinPieces<J>,
        job.layout.offsets ? Least(blocks, FoldPolicy::kRaggedJoinThreads / threads) : blocks,
        threads, job);
}

}  // namespace sheaf::detail::cuda

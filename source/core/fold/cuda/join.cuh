// Merges the pieces of each long bag, in a fixed order.
#pragma once

#include "sheaf/core/fold/cuda/fold.cuh"

namespace sheaf::detail::cuda {

/// Each slice of the cuts [first_cut, first_cut + cuts) gets 2^down_bits threads of a block.
template <class J>
__global__ void __launch_bounds__(FoldPolicy::kJoinThreads)
    JoinPieces(const __grid_constant__ J job, int64_t first_cut, int64_t cuts, int down_bits) {
  using Sum = Accumulator<J, 1, J::kJoined>;
  using State = typename Sum::State;
  __shared__ State tree[FoldPolicy::kJoinThreads];
  const int64_t inner = job.layout.inner;
  const int across = blockDim.x >> down_bits;
  const int rank = threadIdx.x / across;
  const int64_t slice = int64_t{blockIdx.x} * across + threadIdx.x % across;
  const int64_t column = slice % inner;
  const bool active = slice < cuts * inner;
  const CutBag cut = active ? job.plan.CutAt(job.layout, first_cut + slice / inner) : CutBag{};
  const int64_t plane = job.plan.slots * inner;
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
  if (!active || rank > 0) return;
  int64_t skipped = 0;
  if constexpr (IsIndexed(J::kFold)) {
    const auto number = static_cast<int64_t>(state.field[1]);
    skipped = number * job.plan.piece_rows;
    state.field[1] = kept[2 * plane + number * inner];
  }
  const int64_t begin = job.layout.Begin(cut.bag);
  sum.Emit(cut.bag, column, begin, job.layout.Begin(cut.bag + 1) - begin, skipped);
}

template <class J>
void Join(const Stream& stream, const J& job, int64_t first_cut, int64_t cuts, int64_t pieces) {
  const int down_bits =
      Least(BitsFor(CeilDiv(pieces, FoldPolicy::kJoinedPieces)), BitsFor(FoldPolicy::kJoinThreads));
  const int threads =
      Least(FoldPolicy::kJoinThreads,
            Greatest(FoldPolicy::kFewestJoinThreads, FoldPolicy::kJoinedSlices << down_bits));
  Queue(stream, JoinPieces<J>, CeilDiv(cuts * job.layout.inner, threads >> down_bits), threads, job,
        first_cut, cuts, down_bits);
}

}  // namespace sheaf::detail::cuda

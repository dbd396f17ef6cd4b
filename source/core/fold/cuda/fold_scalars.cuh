// Folds ragged bags of single numbers. Each vector of a tile is folded as it arrives, with all
// threads equally busy. A bag's thread then has only its two ends and those totals to add, so
// uneven lengths cost little.
#pragma once

#include "sheaf/core/fold/cuda/stage.cuh"

namespace sheaf::detail::cuda {

/// Totals pay where a vector holds several elements, and merging is as quick as adding.
template <class J>
inline constexpr bool kFoldsScalars =
    !J::kMasks && sizeof(typename J::Stored) <= 4 &&
    FieldsOf(J::kFold) * sizeof(typename J::T) <= 8 && !IsWeighted(J::kFold) &&
    (FieldsOf(J::kFold) == 1 || IsIndexed(J::kFold));

template <class J>
__device__ __forceinline__ void FoldScalarTile(const J& job, const Tile tile) {
  using Stored = typename J::Stored;
  using T = typename J::T;
  using State = typename J::State;
  constexpr int kCount = kPerVector<Stored>;
  using Values = Vector<Stored, kCount>;
  __shared__ Values staged[FoldPolicy::kScalarTileVectors + 1];
  __shared__ State totals[FoldPolicy::kScalarTileVectors + 1];
  const int bags = tile.bag_end - tile.bag;
  const auto rows_of = [&](int bag) -> int2 {
    const int64_t* const offsets = job.layout.offsets + tile.bag + bag;
    return bag < bags ? int2{int(offsets[0] - tile.begin), int(offsets[1] - tile.begin)} : int2{};
  };
  // Adds the elements [first, end) of the vector at `place`. Places stand in for positions.
  const auto add = [&](State state, const Values& values, int place, int first, int end) {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const State next = job.reducer.Add(state, {T(values.at[k]), T(0), T(place + k)});
      if (k >= first && k < end) state = next;
    }
    return state;
  };

  int2 next = rows_of(threadIdx.x);
  const int skew = Stage<FoldPolicy::kScalarTileVectors * kCount>(
      job.x + tile.begin, tile.end - tile.begin,
      [&](unsigned own, unsigned later, const Values& values) {
        staged[own / kCount + later / kCount] = values;
        totals[own / kCount + later / kCount] =
            add(job.reducer.Start(), values, own + later, 0, kCount);
      },
      [&](unsigned at, Stored value) { staged[at / kCount].at[at % kCount] = value; });
  __syncthreads();

  for (int bag = threadIdx.x; bag < bags; bag += FoldPolicy::kTileThreads) {
    const int2 rows = next;
    next = rows_of(bag + FoldPolicy::kTileThreads);
    const unsigned begin = rows.x + skew, end = rows.y + skew;
    const unsigned first = begin / kCount, last = end / kCount;
    Accumulator<J, 1> sum(job);
    State& state = sum.states[0];
    state = add(state, Values::Load(staged + first), first * kCount, begin % kCount,
                end - first * kCount);
#pragma unroll 4
    for (unsigned i = first + 1; i < last; ++i) {
      const State total = totals[i];
      if constexpr (IsIndexed(J::kFold) && !J::kOmits) {
        // The totals come in order, so there are no ties to settle.
        state = job.reducer.Add(state, {job.reducer.Finish(total, kCount), T(0),
                                        total.field[ExtremeFields::kPosition]});
      } else {
        state = job.reducer.Merge(state, total);
      }
    }
    state =
        add(state, Values::Load(staged + last), last * kCount, 0, last > first ? end % kCount : 0);
    if constexpr (IsIndexed(J::kFold))
      state.field[ExtremeFields::kPosition] =
          Greatest(state.field[ExtremeFields::kPosition] - T(begin), T(0));
    sum.Deliver({tile.bag + bag, tile.begin + rows.x, tile.begin + rows.y, -1}, 0);
  }
}

template <class J>
__global__ void __launch_bounds__(FoldPolicy::kTileThreads)
    FoldScalars(const __grid_constant__ J job) {
  ForEachTile(job, [&](const Tile& tile) { FoldScalarTile(job, tile); });
}

}  // namespace sheaf::detail::cuda

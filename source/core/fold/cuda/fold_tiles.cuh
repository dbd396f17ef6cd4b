// Folds short bags of narrow rows, which a thread could not read in whole sectors: a block copies a
// tile of bags to shared memory and folds them from there.
#pragma once

#include "sheaf/core/fold/cuda/stage.cuh"

namespace sheaf::detail::cuda {

/// A spare word after every 32 keeps threads that are a power of two apart on different banks.
SHEAF_SHARED constexpr unsigned Padded(unsigned i) { return i + (i >> 5); }

/// Where a slice is, counted from the start of its tile.
struct Staged {
  int bag, column, row, length;
};

template <class J>
__device__ __forceinline__ void FoldTile(const J& job, const Tile tile) {
  using Stored = typename J::Stored;
  __shared__ Stored staged[Padded(FoldPolicy::kTileElements + kPerVector<Stored>)];
  const Layout& layout = job.layout;
  const int inner = layout.inner;
  const int slices = (tile.bag_end - tile.bag) * inner;
  const auto locate = [&](int slice) -> Staged {
    if (slice >= slices) return {};
    const int bag = inner == 1 ? slice : slice / inner;
    const int column = slice - bag * inner;
    if (!layout.offsets) return {bag, column, bag * int(layout.longest), int(layout.longest)};
    const int64_t* const offsets = layout.offsets + tile.bag + bag;
    return {bag, column, int(offsets[0] - tile.begin), int(offsets[1] - offsets[0])};
  };

  // The fewer the slices, the more lanes each gets.
  const int lane_bits = Least(5, Greatest(0, __clz(slices) - __clz(FoldPolicy::kTileThreads)));
  const int lanes = 1 << lane_bits;
  const int rank = threadIdx.x & (lanes - 1);
  const int lane = threadIdx.x % kWarp;
  const int own = threadIdx.x >> lane_bits;
  Staged slice = locate(own);
  const int skew = Stage<FoldPolicy::kTileElements>(
      job.x + tile.begin * inner, (tile.end - tile.begin) * inner,
      [&](unsigned first, unsigned later, const auto& values) {
#pragma unroll
        for (int k = 0; k < kPerVector<Stored>; ++k)
          staged[Padded(first) + Padded(later) + k] = values.at[k];
      },
      [&](unsigned at, Stored value) { staged[Padded(at)] = value; });
  __syncthreads();

  const auto fold = [&](const Staged& of, int first, int step) {
    Accumulator<J, 1> sum(job);
    unsigned at = (of.row + first) * inner + of.column + skew;
#pragma unroll 4
    for (int r = first; r < of.length; r += step, at += step * inner) {
      const int64_t row = tile.begin + of.row + r;
      sum.Add({staged[Padded(at)]}, sum.WeightsAndFlagsAt(tile.bag + of.bag, row, row, of.column),
              r);
    }
    sum.MergeLanes(first, step, 1);
    return sum.states[0];
  };

  for (int done = 0; done < slices;
       slice = locate((done += FoldPolicy::kTileThreads >> lane_bits) + own)) {
    Accumulator<J, 1> sum(job);
    if (lanes == 1 && layout.longest <= FoldPolicy::kLongestAlone) {
      sum.states[0] = fold(slice, 0, 1);
    } else {
      // A slice that is too long for its lanes waits for the whole warp.
      const bool waits =
          layout.offsets && lanes < kWarp && slice.length > FoldPolicy::kLongestAlone * lanes;
      sum.states[0] = fold(waits ? Staged{} : slice, rank, lanes);
      for (unsigned todo = __ballot_sync(kAllLanes, waits && rank == 0); todo; todo &= todo - 1) {
        const int owner = __ffs(todo) - 1;
        const auto its = [&](int value) { return __shfl_sync(kAllLanes, value, owner); };
        const auto state = fold(
            {its(slice.bag), its(slice.column), its(slice.row), its(slice.length)}, lane, kWarp);
#pragma unroll
        for (int f = 0; f < J::kFields; ++f) {
          const auto field = __shfl_sync(kAllLanes, state.field[f], 0);
          if (lane == owner) sum.states[0].field[f] = field;
        }
      }
    }
    if (done + own >= slices || rank > 0) continue;
    const int64_t begin = tile.begin + slice.row;
    sum.Deliver({tile.bag + slice.bag, begin, begin + slice.length, -1}, slice.column);
  }
}

template <class J>
__global__ void __launch_bounds__(FoldPolicy::kTileThreads)
    FoldTiles(const __grid_constant__ J job) {
  ForEachTile(job, [&](const Tile& tile) { FoldTile(job, tile); });
}

}  // namespace sheaf::detail::cuda

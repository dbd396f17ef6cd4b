// Folds rows of any width, wherever they are. A short bag has a thread for each vector of columns.
// A long one has a warp for each piece and each stretch of columns, with its lanes spread over the
// columns first and then over the rows.
#pragma once

#include "sheaf/core/fold/cuda/fold.cuh"

namespace sheaf::detail::cuda {

/// How FoldRows lays its threads out.
struct Teams {
  int across;           ///< Lanes of a warp along the columns,
  int down;             ///< and along the rows.
  Divider stretches;    ///< Of `across` vectors, in a row.
  Divider vectors;      ///< In a row.
  int64_t piece_warps;  ///< These come first, and then the threads for short bags.
  int64_t short_bags;   ///< All the bags, or 0 if none is for these threads.
};

/// Adds the members of `piece` from `first` on, in steps of `step`.
template <class J, int kCount>
__device__ __forceinline__ void AddRows(Accumulator<J, kCount>& sum, const Piece& piece,
                                        int64_t column, int first, int step) {
  using Values = Vector<typename J::Stored, kCount>;
  using WeightsAndFlags = typename Accumulator<J, kCount>::WeightsAndFlags;
  constexpr int kLoads =
      FoldPolicy::LoadsInFlight(kCount, IsWeighted(J::kFold) || J::kFold == Fold::Several);
  const J& job = sum.job;
  const int64_t pitch = job.layout.inner;
  const auto* const x = job.x + column;
  const int rows = piece.end - piece.begin;
  int r = first;
  if (job.layout.members == nullptr) {
    const auto* from = x + (piece.begin + r) * pitch;
    for (; r + (kLoads - 1) * step < rows; r += kLoads * step) {
      Values values[kLoads];
      WeightsAndFlags beside[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i, from += step * pitch) {
        values[i] = Values::Load(from);
        const int64_t row = piece.begin + r + i * step;
        beside[i] = sum.WeightsAndFlagsAt(piece.bag, row, row, column);
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) sum.Add(values[i], beside[i], r + i * step);
    }
  }
  constexpr int kFew = FoldPolicy::LoadsInFlight(kCount, true);
  for (; r < rows; r += kFew * step) {
    int64_t at[kFew];
    Values values[kFew];
    WeightsAndFlags beside[kFew];
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      at[i] = job.layout.RowOf(piece.begin + Least(r + i * step, rows - 1));
    }
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      values[i] = Values::Load(x + at[i] * pitch);
      beside[i] = sum.WeightsAndFlagsAt(piece.bag, piece.begin + Least(r + i * step, rows - 1),
                                        at[i], column);
    }
#pragma unroll
    for (int i = 0; i < kFew; ++i) {
      if (r + i * step < rows) sum.Add(values[i], beside[i], r + i * step);
    }
  }
}

template <class J, int kCount>
__global__ void __launch_bounds__(FoldPolicy::kRowThreads)
    FoldRows(const __grid_constant__ J job, const __grid_constant__ Teams teams) {
  const Layout& layout = job.layout;
  // How far a warp has come waits in memory. In a register, it and all that the compiler works out
  // ahead would leave room for only half as many loads.
  __shared__ volatile int64_t numbers[FoldPolicy::kRowThreads];
  numbers[threadIdx.x] = ThreadIndex();
  const bool takes_pieces = ThreadIndex() < teams.piece_warps * kWarp;
#pragma unroll 1
  do {
    const int64_t own = numbers[threadIdx.x];
    Piece piece;
    int64_t vector;
    int rank = 0;
    int down = 1;
    if (takes_pieces) {
      const int lane = own & (kWarp - 1);
      const int64_t warp = own >> 5;
      numbers[threadIdx.x] = own + teams.piece_warps * kWarp;
      const int64_t number = warp / teams.stretches;
      if (number >= job.plan.exactly().pieces()) return;
      piece = job.plan.PieceAt(layout, number);
      down = teams.down;
      rank = lane / teams.across;
      vector = (warp - number * teams.stretches.divisor() - rank) * teams.across + lane;
    } else {
      const int64_t thread = own - teams.piece_warps * kWarp;
      const int64_t bag = thread / teams.vectors;
      if (bag >= teams.short_bags) return;
      piece = {bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
      if (piece.end - piece.begin > FoldPolicy::kShortRows) return;
      vector = thread - bag * teams.vectors.divisor();
    }
    const bool active = rank < down && vector < teams.vectors.divisor();
    Accumulator<J, kCount> sum(job);
    if (active) AddRows(sum, piece, vector * kCount, rank, down);
    sum.MergeLanes(rank, down, teams.across);
    if (active && rank == 0) sum.Deliver(piece, vector * kCount);
  } while (takes_pieces);
}

}  // namespace sheaf::detail::cuda

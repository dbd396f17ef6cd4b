// Folds long bags of consecutive rows. A block reads a piece from end to end in whole vectors,
// whatever the width and the alignment of the rows. Each step takes a whole number of rows, so an
// element of a thread's vector is always in the same column.
#pragma once

#include <numeric>

#include "sheaf/core/fold/cuda/fold.cuh"

namespace sheaf::detail::cuda {

/// A block's states must fit in its shared memory.
template <class J>
inline constexpr bool kStreams =
    !J::kMasks && !IsWeighted(J::kFold) &&
    sizeof(typename J::State) * kPerVector<typename J::Stored> * FoldPolicy::kStreamThreads <=
        48 << 10;

/// How many rows a block reads in one step; 0 if they are too wide.
template <class Stored>
int RowsPerStep(int64_t inner) {
  const int64_t together = kPerVector<Stored> / std::gcd<int64_t>(inner, kPerVector<Stored>);
  return static_cast<int>(FoldPolicy::kStreamThreads * kPerVector<Stored> / (together * inner) *
                          together);
}

template <class J>
__global__ void __launch_bounds__(FoldPolicy::kStreamThreads)
    FoldStream(const __grid_constant__ J job, int rows_per_step) {
  using Stored = typename J::Stored;
  using T = typename J::T;
  constexpr int kCount = kPerVector<Stored>;
  constexpr int kLoads = FoldPolicy::kStreamLoads;
  using Values = Vector<Stored, kCount>;
  __shared__ typename J::State states[FoldPolicy::kStreamThreads * kCount];
  if (blockIdx.x >= job.plan.exactly().pieces()) return;
  const Piece piece = job.plan.PieceAt(job.layout, blockIdx.x);
  const int inner = job.layout.inner;
  const int size = (piece.end - piece.begin) * inner;
  const int step = rows_per_step * inner;
  const Stored* const x = job.x + piece.begin * inner;

  if (threadIdx.x * kCount < step) {
    const int first = threadIdx.x * kCount - SkewOf(x);
    Accumulator<J, kCount> sum(job);
    int at = first;
    int steps = 0;  // These stand in for positions.
    const auto add_partly = [&] {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if (at + k < 0 || at + k >= size) continue;
        sum.states[k] = job.reducer.Add(sum.states[k], {T(x[at + k]), T(0), T(steps)});
      }
      at += step;
      ++steps;
    };
    if (at < 0) add_partly();
    for (; at + (kLoads - 1) * step + kCount <= size; at += kLoads * step) {
      Values values[kLoads];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) values[i] = Values::Load(x + at + i * step);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) sum.Add(values[i], {}, steps++);
    }
    for (; at + kCount <= size; at += step) sum.Add(Values::Load(x + at), {}, steps++);
    if (at < size) add_partly();
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if constexpr (IsIndexed(J::kFold)) {
        T& position = sum.states[k].field[ExtremeFields::kPosition];
        position = Greatest(first + k + int(position) * step, 0) / inner;
      }
      states[first + k + (first + k < 0 ? step : 0)] = sum.states[k];
    }
  }

  __syncthreads();
  for (int rows = rows_per_step; rows > 1; rows -= rows / 2) {
    const int merged = rows / 2 * inner;
    for (int i = threadIdx.x; i < merged; i += FoldPolicy::kStreamThreads) {
      states[i] = job.reducer.Merge(states[i], states[i + rows * inner - merged]);
    }
    // What is left for the first warp alone needs no other.
    if (rows * inner - merged > kWarp) {
      __syncthreads();
    } else {
      if (threadIdx.x >= kWarp) return;
      __syncwarp();
    }
  }
  for (int column = threadIdx.x; column < inner; column += FoldPolicy::kStreamThreads) {
    Accumulator<J, 1> sum(job);
    sum.states[0] = states[column];
    sum.Deliver(piece, column);
  }
}

}  // namespace sheaf::detail::cuda

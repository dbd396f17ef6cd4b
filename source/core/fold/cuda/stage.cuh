// Reads a stretch of memory with a whole block, in aligned vectors wherever it starts.
#pragma once

#include "sheaf/core/fold/cuda/fold.cuh"

namespace sheaf::detail::cuda {

/// Calls `body(tile)` for each of this block's tiles.
template <class J, class Body>
__device__ __forceinline__ void ForEachTile(const J& job, const Body& body) {
  const int64_t tiles = job.plan.exactly().tiles;
#pragma unroll 1
  for (int64_t i = blockIdx.x; i < tiles; i += gridDim.x) {
    if (i != blockIdx.x) __syncthreads();
    body(job.plan.TileAt(job.layout, i));
  }
}

/// Hands up to kMost elements to `whole(own, later, vector)`, and those at the ends that fill no
/// vector to `odd(at, element)`. Element i has the place i + the skew, which is returned. A
/// vector's place is own + later, of which `later` is known at compile time.
template <int kMost, class Stored, class Whole, class Odd>
__device__ __forceinline__ int Stage(const Stored* from, int size, const Whole& whole,
                                     const Odd& odd) {
  constexpr int kCount = kPerVector<Stored>;
  constexpr int kStep = FoldPolicy::kTileThreads * kCount;
  const int skew = SkewOf(from);
  const int head = Least(size, -skew & (kCount - 1));
  const int tail = size - (size - head) % kCount;
  const int own = head + threadIdx.x * kCount;
  Vector<Stored, kCount> loaded[kMost / kStep] = {};
#pragma unroll
  for (int i = 0; i < kMost / kStep; ++i) {
    if (own + i * kStep < tail) loaded[i] = Vector<Stored, kCount>::Load(from + own + i * kStep);
  }
  const int at = int(threadIdx.x) < head ? threadIdx.x : tail + threadIdx.x - head;
  if (at < size) odd(at + skew, from[at]);
#pragma unroll
  for (int i = 0; i < kMost / kStep; ++i) {
    if (own + i * kStep < tail) whole(own + skew, i * kStep, loaded[i]);
  }
  return skew;
}

}  // namespace sheaf::detail::cuda

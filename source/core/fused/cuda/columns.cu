// A block takes a few columns of a piece. Its threads lie along those first, and then down the
// rows.
#include "sheaf/core/fused/column_kernels.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/warp.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/fused/column_steps.inc"

using Policy = ColumnPolicy;

template <int kSums>
struct Cell {
  using V = float;

  // A thread reads no element after it has been written, so loads may overtake stores.
  __device__ float Load(const float* start) const { return __ldg(start + column); }
  __device__ float Read(const float* address) const { return __ldg(address); }
  template <class T>
  __device__ void Store(T* start, float value) const {
    start[column] = T(value);
  }
  __device__ void Add(int sum, float value) { sums[sum] += value; }

  int64_t row, column;
  double sums[kSums] = {};
};

template <class Step, int kAcross, int kThreads>
__global__ void __launch_bounds__(kThreads)
    RunSteps(const __grid_constant__ Step step, int groups) {
  __shared__ double of_warp[Step::kMostSums][kThreads / kWarp][kAcross];
  constexpr int kDown = kThreads / kAcross;
  const ColumnSums& sums = step.sums;
  const int64_t piece = blockIdx.x / groups, first = int64_t{blockIdx.x % groups} * kAcross;
  const int64_t end = Least(sums.rows, (piece + 1) * sums.piece_rows);
  Cell<Step::kMostSums> at{piece * sums.piece_rows + threadIdx.x / kAcross,
                           first + threadIdx.x % kAcross};
  if (at.column < sums.columns) {
    for (; at.row + (Policy::kLoads - 1) * kDown < end;) {
#pragma unroll
      for (int i = 0; i < Policy::kLoads; ++i, at.row += kDown) RunStep(step, at);
    }
#pragma unroll 1
    for (; at.row < end; at.row += kDown) RunStep(step, at);
  }
#pragma unroll
  for (int sum = 0; sum < Step::kMostSums; ++sum) {
    for (int gap = kAcross; gap < kWarp; gap *= 2)
      at.sums[sum] += __shfl_xor_sync(kAllLanes, at.sums[sum], gap);
    if (Lane() < kAcross) of_warp[sum][threadIdx.x / kWarp][Lane()] = at.sums[sum];
  }
  __syncthreads();
  const int sum = threadIdx.x / kAcross;
  if (sum >= sums.count || at.column >= sums.columns) return;
  double total = 0;
  for (const auto& part : of_warp[sum]) total += part[threadIdx.x % kAcross];
  sums.Keep(piece, sum, at.column, total);
}

template <class Step>
void QueueSteps(Device device, const Step& step) {
  const bool is_tall = step.sums.pieces() == 1;
  const int64_t groups = CeilDiv(step.sums.columns, is_tall ? Policy::kNarrowColumns : kWarp);
  Queue(Stream(device),
        is_tall ? RunSteps<Step, Policy::kNarrowColumns, Policy::kTallThreads>
                : RunSteps<Step, kWarp, Policy::kThreads>,
        groups * step.sums.pieces(), is_tall ? Policy::kTallThreads : Policy::kThreads, step,
        static_cast<int>(groups));
}

/// A warp for each row.
__global__ void __launch_bounds__(Policy::kThreads)
    Score(const __grid_constant__ ScoresKernel kernel) {
  Cell<1> at{ThreadIndex() / kWarp, Lane()};
  if (at.row >= kernel.rows) return;
  float scores[Gating::kMostHeads] = {};
#pragma unroll Policy::kLoads
  for (; at.column < kernel.columns; at.column += kWarp) AddScores(kernel, at, scores);
#pragma unroll
  for (int head = 0; head < Gating::kMostHeads; ++head) {
    if (head >= kernel.heads) break;
    const float total = TotalInWarp(scores[head]);
    if (Lane() == 0) kernel.out[at.row * kernel.heads + head] = total;
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ActivationStep& step) { cuda::QueueSteps(device, step); }
void RunOnCuda(Device device, const GatingStep& step) { cuda::QueueSteps(device, step); }

void RunOnCuda(Device device, const ScoresKernel& kernel) {
  using namespace cuda;
  Queue(Stream(device), Score, CeilDiv(kernel.rows, Policy::kThreads / kWarp), Policy::kThreads,
        kernel);
}

}  // namespace sheaf::detail

#include "sheaf/core/fused/soft_pool.h"
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/map/formula.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/map/formulas.inc"

constexpr int kThreads = SoftPoolKernel::kThreads;

/// Merges `term(row)` for the rows, in every thread. It waits for the whole block.
template <class T, class Term, class Merge>
__device__ T FoldInBlock(int rows, T total, const Term& term, const Merge& merge) {
  __shared__ T of_warp[kThreads / kWarp];
  for (int row = threadIdx.x; row < rows; row += kThreads) total = merge(total, term(row));
  for (int gap = 1; gap < kWarp; gap *= 2)
    total = merge(total, __shfl_xor_sync(kAllLanes, total, gap));
  __syncthreads();
  if (Lane() == 0) of_warp[threadIdx.x / kWarp] = total;
  __syncthreads();
  total = of_warp[0];
  for (int warp = 1; warp < kThreads / kWarp; ++warp) total = merge(total, of_warp[warp]);
  return total;
}

struct Bag {
  __device__ explicit Bag(const SoftPoolKernel& kernel)
      : begin(kernel.layout.Begin(blockIdx.x)),
        rows(kernel.layout.Begin(blockIdx.x + 1) - begin),
        width(kernel.layout.inner),
        heads(kernel.heads),
        x(kernel.x + begin * width) {}

  __device__ int64_t At(int row, int head) const { return (begin + row) * heads + head; }
  __device__ int64_t PooledAt(int head, int column) const {
    return (int64_t{blockIdx.x} * heads + head) * width + column;
  }

  int64_t begin;
  int rows, width, heads;
  const float* x;
};

/// So many threads lie `across` the columns, and the others share the rows.
__global__ void __launch_bounds__(kThreads)
    Pool(const __grid_constant__ SoftPoolKernel kernel, int across) {
  __shared__ float parts[kThreads];
  const Bag bag(kernel);
  const int head = blockIdx.y;
  const auto score = [&](int row) { return kernel.scores[bag.At(row, head)]; };
  const float peak =
      FoldInBlock(bag.rows, Lowest<float>(), score, [](float a, float b) { return Larger(a, b); });
  const auto term = [&](int row) { return Exp(BelowPeak(score(row), peak)); };
  const float sum = FoldInBlock(bag.rows, 0.0F, term, [](float a, float b) { return a + b; });
  for (int row = threadIdx.x; row < bag.rows; row += kThreads)
    kernel.weights[bag.At(row, head)] = term(row) / (sum == 0 ? 1 : sum);
  for (int column = threadIdx.x % across, done = 0; done < bag.width;
       column += across, done += across) {
    __syncthreads();
    double total = 0;
#pragma unroll 8
    for (int row = threadIdx.x / across; row < (column < bag.width ? bag.rows : 0);
         row += kThreads / across)
      total += kernel.weights[bag.At(row, head)] * bag.x[row * bag.width + column];
    parts[threadIdx.x] = total;
    __syncthreads();
    if (threadIdx.x >= across || column >= bag.width) continue;
    for (int other = threadIdx.x + across; other < kThreads; other += across) total += parts[other];
    kernel.out[bag.PooledAt(head, column)] = total;
  }
}

/// A score's gradient is its weight times the dot product of its row with the result's gradient,
/// less the weighted mean of those. A few lanes find each.
__global__ void __launch_bounds__(kThreads)
    FindScoreGradients(const __grid_constant__ SoftPoolKernel kernel, int lanes) {
  const Bag bag(kernel);
  if (blockIdx.y == bag.heads) {
#pragma unroll 4
    for (int i = threadIdx.x; i < bag.rows * bag.width; i += kThreads) {
      float sum = 0;
      for (int head = 0; head < bag.heads; ++head)
        sum += __ldg(kernel.weights + bag.At(i / bag.width, head)) *
               __ldg(kernel.grad + bag.PooledAt(head, i % bag.width));
      kernel.x_grad[bag.begin * bag.width + i] = sum;
    }
    return;
  }
  const int head = blockIdx.y;
  for (int row = threadIdx.x / lanes, done = 0; done < bag.rows;
       row += kThreads / lanes, done += kThreads / lanes) {
    double dot = 0;
#pragma unroll 8
    for (int column = threadIdx.x % lanes; column < (row < bag.rows ? bag.width : 0);
         column += lanes)
      dot += double{bag.x[row * bag.width + column]} * kernel.grad[bag.PooledAt(head, column)];
    for (int gap = 1; gap < lanes; gap *= 2) dot += __shfl_xor_sync(kAllLanes, dot, gap);
    if (row < bag.rows && threadIdx.x % lanes == 0) kernel.score_grad[bag.At(row, head)] = dot;
  }
  __syncthreads();
  const auto weighted = [&](int row) {
    return kernel.weights[bag.At(row, head)] * kernel.score_grad[bag.At(row, head)];
  };
  const float mean = FoldInBlock(bag.rows, 0.0F, weighted, [](float a, float b) { return a + b; });
  for (int row = threadIdx.x; row < bag.rows; row += kThreads) {
    float& grad = kernel.score_grad[bag.At(row, head)];
    grad = Apply(Is<Formula::SoftmaxGradient>(), grad, kernel.weights[bag.At(row, head)], mean);
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SoftPoolKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const int64_t width = PowerOfTwoAtLeast(kernel.layout.inner);
  // One more block for each bag writes the gradient of its rows.
  const dim3 blocks(kernel.layout.bags, kernel.heads + (kernel.x_grad != nullptr));
  if (kernel.grad) {
    FindScoreGradients<<<blocks, kThreads, 0, stream>>>(
        kernel, Greatest<int64_t>(1, Least<int64_t>(width / 8, kWarp)));
  } else {
    Pool<<<blocks, kThreads, 0, stream>>>(kernel, Least<int64_t>(width, kThreads));
  }
  Check(cudaGetLastError(), "launching a kernel");
}

}  // namespace sheaf::detail

// Small products are kernels of Sheaf's own, as cuBLAS would take longer to choose one than these
// take to run. Each result has a few lanes, which share the depth.
#pragma once

#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/matrix/kernels.h"

namespace sheaf::detail::cuda {

#include "sheaf/core/map/formulas.inc"

struct SmallProduct {
  SmallProduct() = default;
  explicit SmallProduct(const ProductKernel& given)
      : kernel(given),
        lane_bits(Least(BitsFor(CeilDiv(given.depth, ProductPolicy::kLaneDepth)), BitsFor(kWarp))),
        by_cells(given.rows * given.columns),
        blocks(CeilDiv(given.batch * given.rows * given.columns << lane_bits,
                       ProductPolicy::kSmallThreads)) {}

  /// `read(factor, i)` gives an element of a factor.
  template <class Out, class Reader>
  __device__ __forceinline__ void Run(int64_t thread, const Reader& read) const {
    using V = Widened<Out>;
    const int rows = kernel.rows, columns = kernel.columns, depth = kernel.depth;
    const int lanes = 1 << lane_bits;
    const int rank = threadIdx.x & (lanes - 1);
    const int64_t cell = thread >> lane_bits;
    const int64_t number = cell / by_cells, matrix = Least(number, kernel.batch - 1);
    const unsigned place = cell - number * by_cells.divisor();
    const int row = place / columns, column = place % columns;
    const int64_t a = matrix * rows * depth + (kernel.transpose_a ? row : row * depth);
    const int64_t b = matrix * depth * columns + (kernel.transpose_b ? column * depth : column);
    const int a_step = kernel.transpose_a ? rows : 1, b_step = kernel.transpose_b ? 1 : columns;
    V sum = 0;
#pragma unroll 8
    for (int k = rank; k < depth; k += lanes)
      sum += V(read(kernel.a, a + k * a_step)) * V(read(kernel.b, b + k * b_step));
    for (int gap = 1; gap < lanes; gap *= 2) sum += __shfl_xor_sync(kAllLanes, sum, gap);
    if (rank > 0 || number > matrix) return;
    Out& out = static_cast<Out*>(kernel.out)[cell];
    const V addend = kernel.accumulates ? V(out)
                     : kernel.bias      ? V(static_cast<const Out*>(kernel.bias)[column])
                                        : 0;
    out = Out(Epilogue(kernel.epilogue, sum, addend));
  }

  ProductKernel kernel = {};
  int lane_bits = 0;
  Divider by_cells{1};
  int64_t blocks = 0;
};

template <class T, class Out>
__global__ void __launch_bounds__(ProductPolicy::kSmallThreads)
    MultiplySmall(const __grid_constant__ SmallProduct product) {
  product.Run<Out>(ThreadIndex(),
                   [](const void* factor, int64_t i) { return static_cast<const T*>(factor)[i]; });
}

struct SmallGradients {
  const float *grad, *result;
  SmallProduct products[3];
};

template <Formula kEpilogue>
__global__ void __launch_bounds__(ProductPolicy::kSmallThreads)
    FindSmallGradients(const __grid_constant__ SmallGradients job) {
  int64_t block = blockIdx.x;
  const SmallProduct* product = job.products;
  for (; block >= product->blocks; ++product) block -= product->blocks;
  // No branch parts the loads.
  product->Run<float>(block * blockDim.x + threadIdx.x, [&](const void* factor, int64_t i) {
    const float value = factor ? static_cast<const float*>(factor)[i] : 1;
    const float y = kEpilogue != Formula::Add && factor == job.grad ? job.result[i] : 0;
    return factor == job.grad ? BeforeEpilogue(kEpilogue, value, y) : value;
  });
}

}  // namespace sheaf::detail::cuda

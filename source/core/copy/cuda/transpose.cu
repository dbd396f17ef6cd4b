#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kTileBits = 11;

/// A block turns a tile that is 2^column_bits wide, and as tall as that allows, in shared memory.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    TransposeTiles(const __grid_constant__ TransposeKernel kernel, int column_bits,
                   Divider across) {
  __shared__ Word tile[(1 << kTileBits) + kWarp];
  const int row_bits = kTileBits - column_bits;
  const int64_t down = int64_t{blockIdx.x} / across;
  const int64_t first_row = down << row_bits;
  const int64_t column = (blockIdx.x - down * across.divisor()) << column_bits;
  const int pitch = (1 << row_bits) + (kWarp >> column_bits);
#pragma unroll
  for (int step = 0; step < 1 << kTileBits; step += kThreads) {
    const int i = step + threadIdx.x;
    const int r = i >> column_bits, c = i & ((1 << column_bits) - 1);
    const int64_t row = Least(first_row + r, kernel.rows - 1);
    tile[c * pitch + r] = __ldg(static_cast<const Word*>(kernel.in) + row * kernel.inner +
                                Least(column + c, kernel.inner - 1));
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < 1 << kTileBits; step += kThreads) {
    const int i = step + threadIdx.x;
    const int c = i >> row_bits, r = i & ((1 << row_bits) - 1);
    if (first_row + r >= kernel.rows || column + c >= kernel.inner) continue;
    static_cast<Word*>(kernel.out)[(column + c) * kernel.rows + first_row + r] =
        tile[c * pitch + r];
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const TransposeKernel& kernel) {
  const int column_bits = Least(BitsFor(kernel.inner), 5);
  const int64_t across = CeilDiv(kernel.inner, 1 << column_bits);
  cuda::Queue(
      cuda::Stream(device),
      kernel.element_bytes == 4 ? cuda::TransposeTiles<uint32_t> : cuda::TransposeTiles<uint64_t>,
      CeilDiv(kernel.rows, 1 << (cuda::kTileBits - column_bits)) * across, cuda::kThreads, kernel,
      column_bits, Divider(across));
}

}  // namespace sheaf::detail

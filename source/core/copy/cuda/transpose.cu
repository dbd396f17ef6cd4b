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
    TransposeTiles(const __grid_constant__ TransposeKernel kernel, int column_bits, Divider across,
                   Divider tiles) {
  __shared__ Word tile[3 << kTileBits >> 1];  // A row of two, padded, has three.
  const int row_bits = kTileBits - column_bits;
  const int64_t matrix = int64_t{blockIdx.x} / tiles;
  const int64_t number = blockIdx.x - matrix * tiles.divisor();
  const Word* const in = static_cast<const Word*>(kernel.in) + kernel.in_starts.Offset(matrix);
  Word* const out = static_cast<Word*>(kernel.out) + kernel.out_starts.Offset(matrix);
  const int64_t down = number / across;
  const int64_t first_row = down << row_bits;
  const int64_t column = (number - down * across.divisor()) << column_bits;
  const int pitch = (1 << row_bits) + Greatest(kWarp >> column_bits, 1);
  Word words[(1 << kTileBits) / kThreads];
#pragma unroll
  for (int step = 0; step < 1 << kTileBits; step += kThreads) {
    const int i = step + threadIdx.x;
    const int r = i >> column_bits, c = i & ((1 << column_bits) - 1);
    const int64_t row = Least(first_row + r, kernel.rows - 1);
    words[step / kThreads] = in[row * kernel.in_pitch + Least(column + c, kernel.inner - 1)];
  }
#pragma unroll
  for (int step = 0; step < 1 << kTileBits; step += kThreads) {
    const int i = step + threadIdx.x;
    tile[(i & ((1 << column_bits) - 1)) * pitch + (i >> column_bits)] = words[step / kThreads];
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < 1 << kTileBits; step += kThreads) {
    const int i = step + threadIdx.x;
    const int c = i >> row_bits, r = i & ((1 << row_bits) - 1);
    if (first_row + r >= kernel.rows || column + c >= kernel.inner) continue;
    out[(column + c) * kernel.out_pitch + first_row + r] = tile[c * pitch + r];
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const TransposeKernel& kernel) {
  using namespace cuda;
  const int column_bits =
      Least(BitsFor(kernel.inner), Greatest(5, kTileBits - BitsFor(kernel.rows)));
  const int64_t across = CeilDiv(kernel.inner, 1 << column_bits);
  const int64_t tiles = CeilDiv(kernel.rows, 1 << (kTileBits - column_bits)) * across;
  VisitWidth(kernel.element_bytes, [&]<class Word>(Word) {
    Queue(Stream(device), TransposeTiles<Word>, kernel.matrices * tiles, kThreads, kernel,
          column_bits, Divider(across), Divider(tiles));
  });
}

}  // namespace sheaf::detail

// A block takes a piece. First each warp takes some of its rows, with `kCount` adjacent values to a
// thread, and then each thread takes a column. Every reading but the first finds the cache.
#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/mil/model/junction_kernel.h"

namespace sheaf::detail {
namespace cuda {
namespace {

constexpr int kJunctionThreads = 256, kJunctionWarps = kJunctionThreads / kWarp;

template <class T, int kCount>
__device__ __forceinline__ Vector<float, kCount> FloatsAt(const void* matrix, int64_t i) {
  const auto stored = Vector<T, kCount>::Load(static_cast<const T*>(matrix) + i);
  Vector<float, kCount> values;
#pragma unroll
  for (int k = 0; k < kCount; ++k) values.at[k] = float(stored.at[k]);
  return values;
}

template <class T, int kCount>
__device__ __forceinline__ Vector<float, kCount> RectifiedAt(const JunctionRows& rows, int64_t row,
                                                             int column) {
  Vector<float, kCount> values = FloatsAt<T, kCount>(rows.products, row * rows.width + column);
  const Vector<float, kCount> bias = FloatsAt<float, kCount>(rows.bias, column);
#pragma unroll
  for (int k = 0; k < kCount; ++k)
    values.at[k] = JunctionRows::Rectified(values.at[k] + bias.at[k]);
  return values;
}

template <class T, int kCount>
__global__ void JoinPieces(const __grid_constant__ JunctionKernel kernel) {
  __shared__ float scales[JunctionRows::kPieceRows];
  const int begin = kernel.starts[blockIdx.x], end = kernel.starts[blockIdx.x + 1],
            width = static_cast<int>(kernel.width);
  for (int row = begin + threadIdx.x / kWarp; row < end; row += kJunctionWarps) {
    float squares = 0;
#pragma unroll 2
    for (int column = Lane() * kCount; column < width; column += kWarp * kCount) {
      const auto y = RectifiedAt<T, kCount>(kernel, row, column);
#pragma unroll
      for (int k = 0; k < kCount; ++k) squares += y.at[k] * y.at[k];
    }
    const float scale = NormaliseKernel::ScaleOf(width, TotalInWarp(squares));
    if (Lane() == 0) scales[row - begin] = scale;
    for (int column = Lane() * kCount; column < width; column += kWarp * kCount) {
      const auto y = RectifiedAt<T, kCount>(kernel, row, column);
      const int64_t i = row * kernel.width + column;
      Vector<T, kCount> next;
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        next.at[k] = T(y.at[k] * scale * (kernel.Keeps(i + k) ? kernel.kept : 0.0F));
      next.Store(static_cast<T*>(kernel.next) + i);
    }
  }
  __syncthreads();
  for (int column = threadIdx.x; column < width; column += kJunctionThreads) {
    float rectified = 0, normalised = 0;
    int rectified_row = -1, normalised_row = -1;
#pragma unroll 8
    for (int row = begin; row < end; ++row) {
      const float y = RectifiedAt<T, 1>(kernel, row, column).at[0], unit = y * scales[row - begin];
      if (y > rectified) rectified = y, rectified_row = row;
      if (unit > normalised) normalised = unit, normalised_row = row;
    }
    const int64_t place = blockIdx.x * kernel.width + column;
    kernel.rectified.values[place] = rectified;
    kernel.rectified.rows[place] = rectified_row;
    kernel.normalised.values[place] = normalised;
    kernel.normalised.rows[place] = normalised_row;
  }
}

/// What a row's values get from the gradient of its bag's `peaks`.
template <int kCount>
__device__ __forceinline__ Vector<float, kCount> WonAt(const Peaks& peaks, int row, int column) {
  const auto winners = Vector<int32_t, kCount>::Load(peaks.rows + column);
  Vector<float, kCount> won;
#pragma unroll
  for (int k = 0; k < kCount; ++k) won.at[k] = winners.at[k] == row ? peaks.values[column + k] : 0;
  return won;
}

template <class T, int kCount>
__global__ void PassPiecesBack(const __grid_constant__ JunctionGradientKernel kernel) {
  const int begin = kernel.starts[blockIdx.x], end = kernel.starts[blockIdx.x + 1],
            width = static_cast<int>(kernel.width);
  const int64_t of_bag = kernel.bag_of[blockIdx.x] * kernel.width;
  const Peaks rectified = kernel.rectified.From(of_bag),
              normalised = kernel.normalised.From(of_bag);
  for (int row = begin + threadIdx.x / kWarp; row < end; row += kJunctionWarps) {
    // The gradient of the normalised row.
    const auto grad_at = [&](int column) {
      const int64_t i = row * kernel.width + column;
      const auto next = FloatsAt<T, kCount>(kernel.next, i),
                 onward = FloatsAt<T, kCount>(kernel.next_grad, i);
      Vector<float, kCount> grad = WonAt<kCount>(normalised, row, column);
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        grad.at[k] += next.at[k] != 0 ? onward.at[k] * kernel.kept : 0;
      return grad;
    };
    float squares = 0, along = 0;
#pragma unroll 2
    for (int column = Lane() * kCount; column < width; column += kWarp * kCount) {
      const auto y = RectifiedAt<T, kCount>(kernel, row, column), grad = grad_at(column);
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        squares += y.at[k] * y.at[k];
        along += y.at[k] * grad.at[k];
      }
    }
    const NormaliseKernel::Factors slopes =
        NormaliseKernel::SlopesOf(width, TotalInWarp(squares), TotalInWarp(along));
    for (int column = Lane() * kCount; column < width; column += kWarp * kCount) {
      const auto y = RectifiedAt<T, kCount>(kernel, row, column), grad = grad_at(column),
                 won = WonAt<kCount>(rectified, row, column);
      Vector<T, kCount> out;
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        out.at[k] = T(
            y.at[k] > 0 ? slopes.of_row * y.at[k] + slopes.of_grad * grad.at[k] + won.at[k] : 0.0F);
      out.Store(static_cast<T*>(kernel.out) + row * kernel.width + column);
    }
  }
  __syncthreads();
  for (int column = threadIdx.x; column < width; column += kJunctionThreads) {
    float sum = 0;
#pragma unroll 8
    for (int row = begin; row < end; ++row)
      sum += FloatsAt<T, 1>(kernel.out, row * kernel.width + column).at[0];
    kernel.sums[blockIdx.x * kernel.width + column] = sum;
  }
}

// Every matrix here starts at a whole row of Sheaf's own memory, so the width settles the
// alignment.
constexpr int kAdjacent = kPerVector<float>;

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const JunctionKernel& kernel) {
  using namespace cuda;
  VisitAmong<float, BFloat16>(kernel.dtype, [&]<class T>(T) {
    Queue(Stream(device),
          kernel.width % kAdjacent == 0 ? JoinPieces<T, kAdjacent> : JoinPieces<T, 1>,
          kernel.pieces, kJunctionThreads, kernel);
  });
}

void RunOnCuda(Device device, const JunctionGradientKernel& kernel) {
  using namespace cuda;
  VisitAmong<float, BFloat16>(kernel.dtype, [&]<class T>(T) {
    Queue(Stream(device),
          kernel.width % kAdjacent == 0 ? PassPiecesBack<T, kAdjacent> : PassPiecesBack<T, 1>,
          kernel.pieces, kJunctionThreads, kernel);
  });
}

template void LoopOnCuda(Device, const JoinPeaksKernel&);

}  // namespace sheaf::detail

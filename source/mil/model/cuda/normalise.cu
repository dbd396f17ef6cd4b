#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/mil/model/normalise_kernel.h"

namespace sheaf::detail {
namespace cuda {
namespace {

/// A warp takes a row, and each of its threads `kCount` adjacent values at a time. The second
/// reading of the row finds it in the cache.
template <int kCount>
__global__ void NormaliseRows(const __grid_constant__ NormaliseKernel kernel) {
  using Floats = Vector<float, kCount>;
  const int64_t row = ThreadIndex() / kWarp, begin = row * kernel.width + Lane() * kCount,
                end = (row + 1) * kernel.width;
  if (row >= kernel.count) return;
  const auto load = [](const float* from, int64_t i) {
    return from ? Floats::Load(from + i) : Floats{};
  };
  float squares = 0, along = 0;
  for (int64_t i = begin; i < end; i += kWarp * kCount) {
    const Floats x = Floats::Load(kernel.rows + i), grad = load(kernel.grad, i);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      squares += x.at[k] * x.at[k];
      along += x.at[k] * grad.at[k];
    }
  }
  const NormaliseKernel::Factors factors =
      kernel.FactorsOf(TotalInWarp(squares), TotalInWarp(along));
  for (int64_t i = begin; i < end; i += kWarp * kCount) {
    const Floats x = Floats::Load(kernel.rows + i), grad = load(kernel.grad, i);
    Floats out = load(kernel.accumulates ? kernel.out : nullptr, i);
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      out.at[k] += factors.of_row * x.at[k] + factors.of_grad * grad.at[k];
    out.Store(kernel.out + i);
  }
}

}  // namespace
}  // namespace cuda

// Every matrix here starts at a whole row of Sheaf's own memory, so the width settles the
// alignment.
void RunOnCuda(Device device, const NormaliseKernel& kernel) {
  constexpr int kThreads = 256, kWidest = cuda::kPerVector<float>;
  cuda::Queue(cuda::Stream(device),
              kernel.width % kWidest == 0 ? cuda::NormaliseRows<kWidest> : cuda::NormaliseRows<1>,
              CeilDiv(kernel.count * cuda::kWarp, kThreads), kThreads, kernel);
}

}  // namespace sheaf::detail

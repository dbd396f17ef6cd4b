#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/random/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

__device__ double BoxMuller(double f, double turns) {
  return sqrt(-2 * log(1 - f)) * cospi(2 * turns);
}

/// With the GPU's own approximations. The error is absolute, and a few millionths at most.
__device__ float BoxMuller(float f, float turns) {
  // Near 0 a series stands in for the logarithm, whose absolute error the root would magnify.
  const float square = f < 0x1p-4F ? f * (2 + f * (1 + f * (2.0F / 3 + f * (0.5F + f * 0.4F))))
                                   : __log2f(1 - f) * static_cast<float>(-2 * M_LN2);
  const float radius = square * rsqrtf(fmaxf(square, 0x1p-100F));
  return -radius * __cosf(static_cast<float>(2 * M_PI) * (turns - 0.5F));
}

/// An item is a vector of elements.
template <class T>
struct DrawNormal {
  static constexpr int kCount = kPerVector<T>;

  __device__ void operator()(int64_t item) const {
    const int64_t first = item * kCount;
    Vector<T, kCount> drawn;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const uint64_t bits = Scramble(key + (first + k) * kRandomStep);
      drawn.at[k] = BoxMuller(Fraction<T>(bits), Fraction<T>(Scramble(bits)));
    }
    if (first + kCount <= count) return drawn.Store(out + first);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if (first + k < count) out[first + k] = drawn.at[k];
    }
  }

  T* out;
  int64_t count;
  uint64_t key;
};

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const NormalKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    using Body = cuda::DrawNormal<T>;
    cuda::Loop(cuda::Stream(device), CeilDiv(kernel.count, Body::kCount),
               Body{static_cast<T*>(kernel.out), kernel.count, kernel.key});
  });
}

template void LoopOnCuda(Device, const UniformKernel&);
template void LoopOnCuda(Device, const IntegersKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/mil/model/input_kernel.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/mil/model/input.inc"

/// A thread takes `kCount` adjacent values of a row.
template <class In, class Out, int kCount>
struct PrepareRows {
  __device__ void operator()(int64_t i) const {
    using Floats = Vector<float, kCount>;
    const int64_t row = i / threads_in_row, width = kernel.width,
                  column = (i - row * threads_in_row.divisor()) * kCount;
    const auto values = Vector<In, kCount>::Load(static_cast<const In*>(kernel.rows) + i * kCount);
    const Floats mean = Floats::Load(kernel.mean + column),
                 scale = Floats::Load(kernel.scale + column);
    Floats shift = {}, mask = {};
    if (kernel.shifts)
      shift =
          Floats::Load(kernel.shifts + (kernel.bag_of ? kernel.bag_of[row] : 0) * width + column);
    if (const int64_t at = kernel.first + row; kernel.mask)
      mask = Floats::Load(kernel.mask + (at - at / period * period.divisor()) * width + column);
    Vector<Out, kCount> out;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const float x = LimitExtremes((float(values.at[k]) - mean.at[k]) * scale.at[k], kernel.limit,
                                    kernel.compresses) -
                      shift.at[k];
      out.at[k] = Out(kernel.mask ? x * mask.at[k] : x);
    }
    out.Store(static_cast<Out*>(kernel.out) + i * kCount);
  }

  InputKernel kernel;
  Divider threads_in_row, period;
};

template <class In, class Out, int kCount>
void PrepareAll(const Stream& stream, const InputKernel& kernel) {
  const int64_t threads_in_row = kernel.width / kCount;
  Loop(stream, kernel.count * threads_in_row,
       PrepareRows<In, Out, kCount>{kernel, Divider(threads_in_row), Divider(kernel.period)});
}

}  // namespace
}  // namespace cuda

// Every matrix here starts at a whole row of Sheaf's own memory, so the width settles the
// alignment.
void RunOnCuda(Device device, const InputKernel& kernel) {
  constexpr int kWidest = 8;
  const cuda::Stream stream(device);
  VisitAmong<float, Float16, BFloat16>(kernel.stored, [&]<class In>(In) {
    VisitAmong<float, BFloat16>(kernel.dtype, [&]<class Out>(Out) {
      if (kernel.width % kWidest == 0) return cuda::PrepareAll<In, Out, kWidest>(stream, kernel);
      cuda::PrepareAll<In, Out, 1>(stream, kernel);
    });
  });
}

bool MultipliesBFloat16(Device gpu) {
  int major = 0;
  cuda::Check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu.index()),
              "describing a GPU");
  return major >= 8;
}

}  // namespace sheaf::detail

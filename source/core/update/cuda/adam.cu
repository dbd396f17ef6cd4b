#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/update/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/update/rules.inc"

constexpr int kThreads = 256;

template <class T>
__global__ void Update(const __grid_constant__ AdamKernel kernel,
                       const __grid_constant__ Chunks chunks) {
  int64_t chunk = blockIdx.x;
  const AdamKernel::Parameter& parameter = kernel.parameters[chunks.Locate(chunk)];
  const int64_t i = chunk * kThreads + threadIdx.x;
  if (i >= parameter.size) return;
  T* const values = static_cast<T*>(parameter.value);
  T* const means = static_cast<T*>(parameter.mean);
  T* const squares = static_cast<T*>(parameter.square);
  T value = values[i], mean = means[i], square = squares[i];
  ApplyAdam(parameter.step.As<T>(), static_cast<const T*>(parameter.grad)[i], value, mean, square);
  values[i] = value;
  means[i] = mean;
  squares[i] = square;
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const AdamKernel& kernel) {
  const cuda::Stream stream(device);
  const Chunks chunks(kernel, cuda::kThreads);
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    cuda::Queue(stream, cuda::Update<T>, chunks.count, cuda::kThreads, kernel, chunks);
  });
}

}  // namespace sheaf::detail

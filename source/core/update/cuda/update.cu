#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/update/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

#include "sheaf/core/update/rules.inc"

constexpr int kThreads = 256;

template <class T>
__global__ void Update(const __grid_constant__ UpdateKernel kernel,
                       const __grid_constant__ Chunks chunks) {
  int64_t chunk = blockIdx.x;
  const UpdateKernel::Parameter& parameter = kernel.parameters[chunks.Locate(chunk)];
  const int64_t own = chunk * kThreads + threadIdx.x;
  if (own >= parameter.size) return;
  const int64_t i = parameter.rows ? parameter.rows[own / parameter.width] * parameter.width +
                                         own % parameter.width
                                   : own;
  T* const values = static_cast<T*>(parameter.value);
  T* const means = static_cast<T*>(parameter.mean);
  T* const squares = static_cast<T*>(parameter.square);
  T value = values[i], mean = means ? means[i] : 0, square = squares ? squares[i] : 0;
  ApplyUpdate<T>(kernel.rule.As<T>(), squares != nullptr, parameter.rate, parameter.epsilon,
                 static_cast<const T*>(parameter.grad)[own], value, mean, square);
  values[i] = value;
  if (means) means[i] = mean;
  if (squares) squares[i] = square;
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const UpdateKernel& kernel) {
  const cuda::Stream stream(device);
  const Chunks chunks(kernel, cuda::kThreads);
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    cuda::Queue(stream, cuda::Update<T>, chunks.count, cuda::kThreads, kernel, chunks);
  });
}

}  // namespace sheaf::detail

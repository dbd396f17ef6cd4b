#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail {

void RunOnCuda(Device device, const FoldKernel& kernel) {
  const cuda::Stream stream(device);
  const bool omits = kernel.omission.any();
  if (IsHalf(kernel.dtype))
    return (omits ? cuda::FoldHalves<true> : cuda::FoldHalves<false>)(stream, kernel);
  (omits ? cuda::FoldWords<true> : cuda::FoldWords<false>)(stream, kernel);
}

}  // namespace sheaf::detail

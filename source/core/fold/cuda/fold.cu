#include "sheaf/core/fold/cuda/dispatch.cuh"

namespace sheaf::detail {

void RunOnCuda(Device device, const FoldKernel& kernel) {
  const cuda::Stream stream(device);
  if (IsHalf(kernel.dtype)) return cuda::FoldHalves(stream, kernel);
  VisitFold(kernel, [&]<class B, class Stored>(B, Stored) {
    cuda::FoldAs<cuda::Job<B::kValue, Stored>>(stream, kernel);
  });
}

}  // namespace sheaf::detail

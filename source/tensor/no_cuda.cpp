// Linked in place of cuda/backend.cu when SHEAF_CUDA is off.
#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {

const CudaCensus& CountCudaDevices() {
  static const auto* const census = new CudaCensus{{}, "Sheaf was built with SHEAF_CUDA=OFF"};
  return *census;
}

Backend& CudaBackend(int /*index*/) { Fail("Device::Cuda", CountCudaDevices().problem); }

}  // namespace sheaf::detail

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/scan/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const ScanKernel&);

}  // namespace sheaf::detail

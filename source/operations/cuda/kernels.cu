#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/operations/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const ResizeKernel&);

}  // namespace sheaf::detail

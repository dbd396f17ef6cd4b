#include "sheaf/core/image/kernels.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const WindowsKernel&);

}  // namespace sheaf::detail

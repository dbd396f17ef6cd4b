#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/segment/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const OwnersKernel&);

}  // namespace sheaf::detail

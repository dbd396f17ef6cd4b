#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/reduce/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const SeveralGradientKernel&);

}  // namespace sheaf::detail

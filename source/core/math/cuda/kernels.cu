#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/math/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const FloorDivideKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/random/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const RandomKernel&);
template void LoopOnCuda(Device, const IntegersKernel&);

}  // namespace sheaf::detail

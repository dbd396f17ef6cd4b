#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/order/blend.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const BlendKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/order/picks.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const PickKernel&);
template void LoopOnCuda(Device, const BlendKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/edges/kernels.h"
#include "sheaf/core/edges/loops.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const LoopsKernel&);
template void LoopOnCuda(Device, const NodeFactorsKernel&);

}  // namespace sheaf::detail

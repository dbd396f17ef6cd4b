#include "sheaf/core/edges/loops.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const LoopsKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/index/kernels.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const TakeKernel&);
template void LoopOnCuda(Device, const FirstsKernel&);
template void LoopOnCuda(Device, const AddRowsKernel&);

}  // namespace sheaf::detail

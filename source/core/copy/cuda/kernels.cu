#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const FillKernel&);
template void LoopOnCuda(Device, const RangeKernel&);
template void LoopOnCuda(Device, const CastKernel&);
template void LoopOnCuda(Device, const StridedKernel&);
template void LoopOnCuda(Device, const RectangleKernel&);
template void LoopOnCuda(Device, const TakeRowsKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/copy/kernels.h"
#include "sheaf/core/kernel/cuda/launch.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const FillKernel&);
template void LoopOnCuda(Device, const RangeKernel&);
template void LoopOnCuda(Device, const CastKernel&);

void RunOnCuda(Device device, const StridedKernel& kernel) { LoopOnCuda(device, kernel); }
void RunOnCuda(Device device, const RectangleKernel& kernel) { LoopOnCuda(device, kernel); }
void RunOnCuda(Device device, const TakeRowsKernel& kernel) { LoopOnCuda(device, kernel); }

}  // namespace sheaf::detail

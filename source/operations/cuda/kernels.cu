#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/kernel/cuda/tally.cuh"
#include "sheaf/operations/kernels.h"
#include "sheaf/operations/scatter_kernels.h"
#include "sheaf/operations/shifted_statistics.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const PlacesAlongKernel&);
template void LoopOnCuda(Device, const ResizeKernel&);
template void LoopOnCuda(Device, const ShiftKernel&);
template void LoopOnCuda(Device, const SpareBagsKernel&);
template void LoopOnCuda(Device, const WholeMeansKernel&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint8_t>&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint32_t>&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint64_t>&);

}  // namespace sheaf::detail

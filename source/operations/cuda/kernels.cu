#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/kernel/cuda/tally.cuh"
#include "sheaf/operations/kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const ResizeKernel&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint8_t>&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint32_t>&);
template void TallyOnCuda(Device, int64_t, const HashBody<uint64_t>&);

}  // namespace sheaf::detail

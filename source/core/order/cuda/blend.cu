#include "sheaf/core/kernel/cuda/launch.cuh"
#include "sheaf/core/order/blend.h"
#include "sheaf/core/order/search_kernels.h"
#include "sheaf/core/order/trim.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const BlendKernel&);
template void LoopOnCuda(Device, const SearchKernel&);
template void LoopOnCuda(Device, const TrimKernel&);
template void LoopOnCuda(Device, const TimeWindowsKernel&);

}  // namespace sheaf::detail

#include "sheaf/core/index/kernels.h"
#include "sheaf/core/index/pick.h"
#include "sheaf/core/kernel/cuda/tally.cuh"

namespace sheaf::detail {

template void LoopOnCuda(Device, const TakeKernel&);
template void LoopOnCuda(Device, const FirstsKernel&);
template void LoopOnCuda(Device, const AddRowsKernel&);
template void LoopOnCuda(Device, const PickKernel&);
template void LoopOnCuda(Device, const PlacesKernel&);
template void LoopOnCuda(Device, const AddAlongKernel&);
template void LoopOnCuda(Device, const PaddingKernel&);
template void LoopOnCuda(Device, const PutRowsKernel&);
template void LoopOnCuda(Device, const PackFlagsKernel&);
template void LoopOnCuda(Device, const ListBitsKernel&);
template void TallyOnCuda(Device, int64_t, const SetBitsTally&);
template void TallyOnCuda(Device, int64_t, const PickCheck<uint8_t>&);
template void TallyOnCuda(Device, int64_t, const PickCheck<uint16_t>&);
template void TallyOnCuda(Device, int64_t, const PickCheck<uint32_t>&);
template void TallyOnCuda(Device, int64_t, const PickCheck<uint64_t>&);

}  // namespace sheaf::detail

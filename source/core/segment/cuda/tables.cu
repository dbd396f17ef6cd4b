#include "sheaf/core/kernel/cuda/tally.cuh"
#include "sheaf/core/segment/check_kernels.h"
#include "sheaf/core/segment/finder.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/planner.h"
#include "sheaf/core/segment/range_kernels.h"

namespace sheaf::detail {

template void LoopOnCuda(Device, const LengthsKernel&);
template void LoopOnCuda(Device, const MarksKernel&);
template void LoopOnCuda(Device, const OwnersKernel&);
template void LoopOnCuda(Device, const ReverseKernel&);
template void LoopOnCuda(Device, const RangeLengthsKernel&);
template void LoopOnCuda(Device, const RangeMembersKernel&);
template void LoopOnCuda(Device, const CoverKernel&);
template void TallyOnCuda(Device, int64_t, const SkipTally&);
template void TallyOnCuda(Device, int64_t, const Planner&);
template void TallyOnCuda(Device, int64_t, const BoundsCheck<float>&);
template void TallyOnCuda(Device, int64_t, const BoundsCheck<double>&);
template void TallyOnCuda(Device, int64_t, const OffsetsCheck<int32_t>&);
template void TallyOnCuda(Device, int64_t, const OffsetsCheck<int64_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int32_t, uint8_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int32_t, int32_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int32_t, int64_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int64_t, uint8_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int64_t, int32_t>&);
template void TallyOnCuda(Device, int64_t, const RangeCheck<int64_t, int64_t>&);
template void TallyOnCuda(Device, int64_t, const SliceKeysCheck<int32_t, uint8_t>&);
template void TallyOnCuda(Device, int64_t, const SliceKeysCheck<int32_t, int32_t>&);
template void TallyOnCuda(Device, int64_t, const SliceKeysCheck<int64_t, uint8_t>&);
template void TallyOnCuda(Device, int64_t, const SliceKeysCheck<int64_t, int32_t>&);

}  // namespace sheaf::detail

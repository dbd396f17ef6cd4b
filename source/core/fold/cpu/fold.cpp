#include <algorithm>

#include "sheaf/core/fold/cpu/halves.h"
#include "sheaf/core/fold/cpu/job.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fold/cpu/fold.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/fold/cpu/tasks.inc"

}  // namespace

void RunFold(const FoldKernel& kernel) { RunFoldThat<false>(kernel); }

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunFold);
void RunOnCpu(const FoldKernel& kernel) {
  if (IsHalf(kernel.dtype)) return FoldHalvesOnCpu(kernel);
  kernel.omission.any() ? FoldOmitting(kernel) : HWY_DYNAMIC_DISPATCH(RunFold)(kernel);
}

}  // namespace sheaf::detail
#endif

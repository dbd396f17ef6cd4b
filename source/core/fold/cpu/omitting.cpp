// The folds that leave elements out.
#include <algorithm>

#include "sheaf/core/fold/cpu/job.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fold/cpu/omitting.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/fold/cpu/tasks.inc"

}  // namespace

void RunOmitting(const FoldKernel& kernel) { RunFoldThat<true>(kernel); }

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunOmitting);
void FoldOmitting(const FoldKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunOmitting)(kernel); }

}  // namespace sheaf::detail
#endif

#include "sheaf/core/fold/cpu/halves.h"

#include <algorithm>

#include "sheaf/core/fold/cpu/job.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fold/cpu/halves.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {

#include "sheaf/core/kernel/cpu/halves.inc"

namespace {

#include "sheaf/core/fold/cpu/tasks.inc"

}  // namespace

void RunHalves(const FoldKernel& kernel) {
  VisitAmong<Float16, BFloat16>(kernel.dtype, [&]<class Stored>(Stored) {
    const auto run = [&]<class B>(B) {
      using J = Job<B::kValue, Stored, false>;
      J(kernel).Run(FoldTask<J>, Join<J>);
    };
    if (kernel.fold == Fold::Sum) return run(By<Fold::Sum>());
    kernel.fold == Fold::Extreme ? run(By<Fold::Extreme>()) : run(By<Fold::ArgExtreme>());
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunHalves);
void FoldHalvesOnCpu(const FoldKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunHalves)(kernel); }

}  // namespace sheaf::detail
#endif

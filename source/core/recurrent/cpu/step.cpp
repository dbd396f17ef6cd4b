#include "sheaf/core/map/formula.h"
#include "sheaf/core/recurrent/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/recurrent/cpu/step.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/recurrent/cell.inc"

template <class T>
struct Units {
  using V = Pack<T>;

  HWY_INLINE V Load(const void* memory, int64_t first) const {
    return V::Load(static_cast<const T*>(memory) + first + unit, count);
  }
  HWY_INLINE void Store(void* memory, int64_t first, V value) const {
    value.Store(static_cast<T*>(memory) + first + unit, count);
  }

  int64_t unit, count;
};

template <class T>
void StepSlots(const GruStepKernel kernel, int64_t begin, int64_t end) {
  constexpr int64_t kLanes = Pack<T>::kLanes;
  const GruKernel& gru = kernel.gru;
  for (int64_t i = begin; i < end; ++i) {
    const int64_t row = gru.RowOf(gru.BagIn(kernel.first + i), kernel.step);
    int64_t unit = 0;
    for (; unit + kLanes <= gru.width; unit += kLanes)
      TakeStep(kernel, Units<T>{unit, kLanes}, i, row);
    if (unit < gru.width) TakeStep(kernel, Units<T>{unit, gru.width - unit}, i, row);
  }
}

}  // namespace

void RunGruStep(const GruStepKernel& kernel) {
  constexpr int64_t kStepsPerUnit = 16;
  VisitFloat(kernel.gru.dtype, [&]<class T>(T) {
    ParallelRanges(kernel.count, kernel.gru.width * kStepsPerUnit,
                   [&](int64_t begin, int64_t end) { StepSlots<T>(kernel, begin, end); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunGruStep);
void RunOnCpu(const GruStepKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunGruStep)(kernel); }

}  // namespace sheaf::detail
#endif

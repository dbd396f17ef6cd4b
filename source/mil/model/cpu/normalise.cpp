#include "sheaf/mil/model/normalise_kernel.h"
#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/mil/model/cpu/normalise.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

using Floats = Pack<float>;

HWY_INLINE float DotOf(const float* a, const float* b, int64_t width) {
  Floats sum = 0;
  for (int64_t f = 0; f < width; f += Floats::kLanes)
    sum = sum + Floats::Load(a + f, width - f) * Floats::Load(b + f, width - f);
  return hn::GetLane(hn::SumOfLanes(Floats::Tag(), sum.raw));
}

HWY_NOINLINE void NormaliseRow(const NormaliseKernel& kernel, int64_t r) {
  const int64_t width = kernel.width;
  const float* const row = kernel.rows + r * width;
  const float* const grad = kernel.grad ? kernel.grad + r * width : nullptr;
  float* const out = kernel.out + r * width;
  const bool accumulates = kernel.accumulates;
  const NormaliseKernel::Factors factors =
      kernel.FactorsOf(DotOf(row, row, width), grad ? DotOf(row, grad, width) : 0);
  const Floats of_row = factors.of_row, of_grad = factors.of_grad;
  for (int64_t f = 0; f < width; f += Floats::kLanes) {
    const int64_t left = width - f;
    Floats x = of_row * Floats::Load(row + f, left);
    if (grad) x = x + of_grad * Floats::Load(grad + f, left);
    if (accumulates) x = x + Floats::Load(out + f, left);
    x.Store(out + f, left);
  }
}

}  // namespace

void RunNormalise(const NormaliseKernel& kernel) {
  ParallelRanges(kernel.count, kernel.width, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) NormaliseRow(kernel, r);
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunNormalise);
void RunOnCpu(const NormaliseKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunNormalise)(kernel); }

}  // namespace sheaf::detail
#endif

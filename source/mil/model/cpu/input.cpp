#include "sheaf/mil/model/input_kernel.h"
#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/mil/model/cpu/input.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/mil/data/cpu/in_floats.inc"
#include "sheaf/mil/model/input.inc"

HWY_NOINLINE void PrepareRow(const InputKernel& kernel, int64_t r, const float* row, float* out) {
  using V = Pack<float>;
  const int64_t width = kernel.width;
  const float *const mean = kernel.mean, *const scale = kernel.scale;
  const float* const shift =
      kernel.shifts ? kernel.shifts + (kernel.bag_of ? kernel.bag_of[r] : 0) * width : nullptr;
  const float* const mask =
      kernel.mask ? kernel.mask + (kernel.first + r) % kernel.period * width : nullptr;
  const V limit = kernel.limit;
  const bool compresses = kernel.compresses;
  for (int64_t f = 0; f < width; f += V::kLanes) {
    const int64_t left = width - f;
    V x =
        LimitExtremes((V::Load(row + f, left) - V::Load(mean + f, left)) * V::Load(scale + f, left),
                      limit, compresses);
    if (shift) x = x - V::Load(shift + f, left);
    if (mask) x = x * V::Load(mask + f, left);
    x.Store(out + f, left);
  }
}

}  // namespace

void RunInput(const InputKernel& kernel) {
  VisitAmong<float, Float16, BFloat16>(kernel.stored, [&]<class T>(T) {
    ParallelRanges(kernel.count, kernel.width, [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        float* const out = static_cast<float*>(kernel.out) + r * kernel.width;
        const T* const row = static_cast<const T*>(kernel.rows) + r * kernel.width;
        PrepareRow(kernel, r, InFloats(row, kernel.width, out), out);
      }
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunInput);
void RunOnCpu(const InputKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunInput)(kernel); }

}  // namespace sheaf::detail
#endif

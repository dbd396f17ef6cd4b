// Normal numbers on the CPU, where a logarithm and a cosine are worth computing in vectors.
#include <algorithm>
#include <cmath>

#include "sheaf/core/random/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/random/cpu/normal.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

template <class T>
void FillNormal(T* out, uint64_t key, int64_t begin, int64_t end) {
  using V = Pack<T>;
  constexpr int64_t kBatch = 256;
  for (int64_t first = begin; first < end; first += kBatch) {
    const int64_t count = std::min(kBatch, end - first);
    T radii[kBatch], turns[kBatch];
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = Scramble(key + (first + i) * kRandomStep);
      radii[i] = Fraction<T>(bits);
      turns[i] = Fraction<T>(Scramble(bits));
    }
    for (int64_t i = 0; i < count; i += V::kLanes) {
      const V radius = Sqrt(Log(V(1) - V::Load(radii + i, count - i)) * -2);
      (radius * Cos(V::Load(turns + i, count - i) * (2 * M_PI))).Store(out + first + i, count - i);
    }
  }
}

}  // namespace

void RunNormal(const NormalKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelRanges(kernel.count, 4, [&](int64_t begin, int64_t end) {
      FillNormal(static_cast<T*>(kernel.out), kernel.key, begin, end);
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunNormal);
void RunOnCpu(const NormalKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunNormal)(kernel); }

}  // namespace sheaf::detail
#endif

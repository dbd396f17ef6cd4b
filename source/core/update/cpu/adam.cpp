#include <algorithm>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/update/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/update/cpu/adam.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/update/rules.inc"

template <class T>
HWY_NOINLINE void Update(const AdamKernel::Parameter& parameter, int64_t begin, int64_t end) {
  using V = Pack<T>;
  const AdamStep<double>& s = parameter.step;
  const AdamStep<V> step{s.beta1, s.rest1, s.beta2, s.rest2, s.epsilon, s.shrink, s.rate, s.unbias};
  const T* const grads = static_cast<const T*>(parameter.grad);
  T* const values = static_cast<T*>(parameter.value);
  T* const means = static_cast<T*>(parameter.mean);
  T* const squares = static_cast<T*>(parameter.square);
  for (int64_t i = begin; i < end; i += V::kLanes) {
    V value = V::Load(values + i, end - i);
    V mean = V::Load(means + i, end - i);
    V square = V::Load(squares + i, end - i);
    ApplyAdam(step, V::Load(grads + i, end - i), value, mean, square);
    value.Store(values + i, end - i);
    mean.Store(means + i, end - i);
    square.Store(squares + i, end - i);
  }
}

}  // namespace

void RunAdam(const AdamKernel& kernel) {
  constexpr int64_t kChunk = 8192;
  const Chunks chunks(kernel, kChunk);
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelFor(chunks.count, chunks.count * kChunk / 4, [&](int64_t chunk) {
      const AdamKernel::Parameter& parameter = kernel.parameters[chunks.Locate(chunk)];
      Update<T>(parameter, chunk * kChunk, std::min((chunk + 1) * kChunk, parameter.size));
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunAdam);
void RunOnCpu(const AdamKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunAdam)(kernel); }

}  // namespace sheaf::detail
#endif

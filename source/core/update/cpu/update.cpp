#include <algorithm>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/update/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/update/cpu/update.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/update/rules.inc"

template <class T>
HWY_NOINLINE void Update(const UpdateRule<double>& r, const UpdateKernel::Parameter& parameter,
                         int64_t begin, int64_t end) {
  using V = Pack<T>;
  const UpdateRule<V> rule{r.decay, r.shrink, r.beta1,   r.rest1,  r.beta2,
                           r.rest2, r.hides,  r.of_grad, r.of_mean};
  const V rate = parameter.rate;
  const V epsilon = parameter.epsilon;
  const T* const grads = static_cast<const T*>(parameter.grad);
  T* const values = static_cast<T*>(parameter.value);
  T* const means = static_cast<T*>(parameter.mean);
  T* const squares = static_cast<T*>(parameter.square);
  for (int64_t i = begin; i < end; i += V::kLanes) {
    V value = V::Load(values + i, end - i);
    V mean = means ? V::Load(means + i, end - i) : V(0);
    V square = squares ? V::Load(squares + i, end - i) : V(0);
    ApplyUpdate(rule, squares != nullptr, rate, epsilon, V::Load(grads + i, end - i), value, mean,
                square);
    value.Store(values + i, end - i);
    if (means) mean.Store(means + i, end - i);
    if (squares) square.Store(squares + i, end - i);
  }
}

}  // namespace

void RunUpdate(const UpdateKernel& kernel) {
  constexpr int64_t kChunk = 8192;
  const Chunks chunks(kernel, kChunk);
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelFor(chunks.count, chunks.count * kChunk / 4, [&](int64_t chunk) {
      const UpdateKernel::Parameter& parameter = kernel.parameters[chunks.Locate(chunk)];
      Update<T>(kernel.rule, parameter, chunk * kChunk,
                std::min((chunk + 1) * kChunk, parameter.size));
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunUpdate);
void RunOnCpu(const UpdateKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunUpdate)(kernel); }

}  // namespace sheaf::detail
#endif

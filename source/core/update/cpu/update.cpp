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

constexpr int64_t kRowsAhead = 4;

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
  // The gradient's elements [first, first + count) are for those from `at` on.
  const auto update = [&](int64_t first, int64_t at, int64_t count) SHEAF_IN_LANES {
    for (int64_t i = at, stop = at + count; i < stop; i += V::kLanes) {
      V value = V::Load(values + i, stop - i);
      V mean = means ? V::Load(means + i, stop - i) : V(0);
      V square = squares ? V::Load(squares + i, stop - i) : V(0);
      ApplyUpdate(rule, squares != nullptr, rate, epsilon,
                  V::Load(grads + (first + i - at), stop - i), value, mean, square);
      value.Store(values + i, stop - i);
      if (means) mean.Store(means + i, stop - i);
      if (squares) square.Store(squares + i, stop - i);
    }
  };
  const int64_t* const rows = parameter.rows;
  const int64_t width = rows ? parameter.width : parameter.size, last = (end - 1) / width;
  for (int64_t row = begin / width; row <= last; ++row) {
    if (rows && row + kRowsAhead <= last) {
      for (const T* const table : {values, means, squares}) {
        for (int64_t c = 0; table && c < width; c += kPerLine<T>)
          __builtin_prefetch(table + rows[row + kRowsAhead] * width + c, 1);
      }
    }
    const int64_t first = std::max(begin, row * width);
    update(first, first + (rows ? rows[row] - row : 0) * width,
           std::min(end, (row + 1) * width) - first);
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

#include "sheaf/core/fold/heads.h"

#include "sheaf/core/map/cpu/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fold/cpu/heads.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

constexpr int64_t kRowsAhead = 8;

/// In four chains, so that no addition waits for the last.
template <class T>
HWY_INLINE T Dot(const T* x, const T* centre, const T* rest, const T* grad, int64_t width) {
  using V = Pack<T>;
  const auto term = [&](int64_t c, int64_t count) {
    V value = V::Load(x + c, count);
    if (centre) value = value - V::Load(centre + c, count) - V::Load(rest + c, count);
    return value * V::Load(grad + c, count);
  };
  V sums[4] = {0, 0, 0, 0};
  int64_t c = 0;
  while (c + 4 * V::kLanes <= width) {
    for (V& sum : sums) sum = sum + term(std::exchange(c, c + V::kLanes), V::kLanes);
  }
  for (; c < width; c += V::kLanes) sums[0] = sums[0] + term(c, width - c);
  return hn::GetLane(
      hn::SumOfLanes(typename V::Tag(), ((sums[0] + sums[1]) + (sums[2] + sums[3])).raw));
}

template <class T>
void DotsOf(const DotsKernel kernel, int64_t begin, int64_t end) {
  const Layout& layout = kernel.layout;
  const int64_t heads = layout.inner / kernel.width;
  const auto* const x = static_cast<const T*>(kernel.x);
  const auto* const centre = static_cast<const T*>(kernel.centre);
  for (int64_t member = begin, bag = BagOf(layout, begin); member < end; ++member) {
    while (layout.Begin(bag + 1) <= member) ++bag;
    const T* const later = x + layout.RowOf(std::min(member + kRowsAhead, end - 1)) * layout.inner;
    for (int64_t c = 0; layout.members && c < layout.inner; c += kPerLine<T>)
      __builtin_prefetch(later + c);
    T* const out =
        static_cast<T*>(kernel.out) + (kernel.places ? kernel.places[member] : member) * heads;
    for (int64_t head = 0; head < heads; ++head) {
      const T* const from = x + layout.RowOf(member) * layout.inner + head * kernel.width;
      const int64_t cell = bag * layout.inner + head * kernel.width;
      const T dot = Dot(from, centre ? centre + cell : nullptr,
                        centre ? static_cast<const T*>(kernel.rest) + cell : nullptr,
                        static_cast<const T*>(kernel.grad) + cell, kernel.width);
      out[head] = kernel.Finish(dot, from, cell);
    }
  }
}

}  // namespace

void RunDots(const DotsKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelRanges(kernel.layout.rows, kernel.layout.inner,
                   [&](int64_t begin, int64_t end) { DotsOf<T>(kernel, begin, end); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunDots);
void RunOnCpu(const DotsKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunDots)(kernel); }

}  // namespace sheaf::detail
#endif

// Sorting, one thread to a run: a few keys are compared each with each, and more are sorted by
// radix.
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "sheaf/core/order/cpu/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/sort.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/order/cpu/keys.inc"
#include "sheaf/core/order/cpu/radix.inc"

/// The first `top` of a much longer run. Candidates pile up, and are halved whenever there are
/// twice too many; the last one kept is the bar for the rest.
template <class Key>
const Placed<Key>* FirstInOrder(const Run<Key>& run, int64_t top, Workspace& workspace) {
  auto* const kept = workspace.Take<Placed<Key>>(2 * top);
  int64_t count = 0;
  for (int64_t i = 0; i < run.length; ++i) {
    if (i >= 2 * top && run[i] >= kept[top - 1].key) continue;
    kept[count++] = {run[i], i};
    if (count == 2 * top) {
      std::nth_element(kept, kept + top - 1, kept + count);
      count = top;
    }
  }
  std::sort(kept, kept + count);
  return kept;
}

template <class Key>
void SortRun(const SortKernel& kernel, const Run<Key> run, Workspace& workspace) {
  if (run.length <= kFewKeys) {
    const FewKeys<Key> ranks = CompareFew<Tally::Rank>(KeysOf(run), static_cast<int>(run.length));
    for (int i = 0; i < run.length; ++i) kernel.Emit(run, ranks[i], i);
    return;
  }
  constexpr int64_t kSmallShare = 32;
  const bool few_wanted = kernel.top > 0 && kernel.top <= run.length / kSmallShare;
  const Placed<Key>* sorted = nullptr;
  if (few_wanted) {
    sorted = FirstInOrder(run, kernel.top, workspace);
  } else {
    auto* const items = workspace.Take<Placed<Key>>(2 * run.length);
    for (int64_t i = 0; i < run.length; ++i) items[i] = {run[i], i};
    sorted = SortByRadix<Key>(items, run.length);
  }
  for (int64_t i = 0; i < (few_wanted ? kernel.top : run.length); ++i)
    kernel.Emit(run, i, sorted[i].position);
}

}  // namespace

void RunSort(const SortKernel& kernel) {
  VisitKey(kernel.runs, [&]<class Key>(Key) {
    ForEachRun<Key>(kernel.runs, kNoRunIsAlone, [&](const Run<Key>& run, Workspace& workspace) {
      SortRun(kernel, run, workspace);
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunSort);
void RunOnCpu(const SortKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunSort)(kernel); }

}  // namespace sheaf::detail
#endif

// Sorting: a few keys are compared each with each, and more are dealt into buckets.
#include <array>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "sheaf/core/order/cpu/slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/sort.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

// Each uses those above it.
// clang-format off
#include "sheaf/core/order/cpu/keys.inc"
#include "sheaf/core/order/cpu/buckets.inc"
#include "sheaf/core/order/cpu/together.inc"
// clang-format on

/// The first few of a slice, which are kept in order as the others go by.
template <class Key>
const Placed<Key>* FirstByInsertion(const KeySlice<Key>& slice, int64_t top, Workspace& workspace) {
  auto* const kept = workspace.Take<Placed<Key>>(top);
  for (int64_t i = 0; i < slice.length; ++i) {
    const Key key = slice[i];
    if (i >= top && key >= kept[top - 1].key) continue;
    int64_t place = std::min(i, top - 1);
    for (; place > 0 && key < kept[place - 1].key; --place) kept[place] = kept[place - 1];
    kept[place] = {key, i};
  }
  return kept;
}

/// The first `top` of a much longer slice. Candidates pile up, and are halved whenever there are
/// twice too many; the last one kept is the bar for the rest.
template <class Key>
const Placed<Key>* FirstInOrder(const KeySlice<Key>& slice, int64_t top, Workspace& workspace) {
  auto* const kept = workspace.Take<Placed<Key>>(2 * top);
  int64_t count = 0;
  for (int64_t i = 0; i < slice.length; ++i) {
    if (i >= 2 * top && slice[i] >= kept[top - 1].key) continue;
    kept[count++] = {slice[i], i};
    if (count == 2 * top) {
      std::nth_element(kept, kept + top - 1, kept + count);
      count = top;
    }
  }
  std::sort(kept, kept + count);
  return kept;
}

template <class Key>
void SortSlice(const SortKernel& kernel, const KeySlice<Key> slice, Workspace& workspace) {
  if (slice.length <= kFewKeys) {
    const FewKeys<Key> ranks =
        CompareFew<Compared::Rank>(KeysOf(slice), static_cast<int>(slice.length));
    for (int i = 0; i < slice.length; ++i) kernel.Emit(slice, ranks[i], i);
    return;
  }
  const bool few_wanted =
      kernel.top > 0 &&
      kernel.top <= std::max(slice.length / OrderPolicy::kTopShare, OrderPolicy::kMostInserted);
  const Placed<Key>* sorted = nullptr;
  const auto emit = [&](int64_t /*part*/, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) kernel.Emit(slice, i, sorted[i].position);
  };
  if (few_wanted) {
    sorted = kernel.top <= OrderPolicy::kMostInserted
                 ? FirstByInsertion(slice, kernel.top, workspace)
                 : FirstInOrder(slice, kernel.top, workspace);
    return emit(0, 0, kernel.top);
  }
  const ThreadParts parts(slice.length);
  sorted = SortedTogether(slice, parts, workspace);
  parts.ForEach(emit);
}

}  // namespace

void RunSort(const SortKernel& kernel) {
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(kernel.slices,
                      kernel.top > 0 ? kNoSliceIsAlone : ShareOfThread(kernel.slices),
                      [&](const KeySlice<Key>& slice, Workspace& workspace) {
                        SortSlice(kernel, slice, workspace);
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

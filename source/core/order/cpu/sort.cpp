// Sorting and the mode, one thread to a run: a few keys are compared each with each, and more are
// sorted by radix, which takes about the same time for any data.
#include <array>
#include <cstring>
#include <limits>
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

constexpr int64_t kNoRunIsAlone = std::numeric_limits<int64_t>::max();

/// Whether writes to the digits' `places` would evict each other from the cache. Evenly spaced keys
/// put them a power of two apart, and so all in one of its sets.
template <class Item>
bool AreCrowded(const int64_t* places, int64_t count) {
  constexpr int64_t kFitsInCache = 1 << 14;
  constexpr int kSets = 64, kLineBytes = 64, kMostInSet = 24;
  if (count <= kFitsInCache) return false;
  int in_set[kSets] = {};
  for (int d = 1; d < 256; ++d) {
    if (places[d] > places[d - 1] &&
        ++in_set[places[d] * sizeof(Item) / kLineBytes % kSets] > kMostInSet)
      return true;
  }
  return false;
}

/// Sends each item to the next of its digit's `places`, several at a time.
template <class Item, class Digit>
void DealBuffered(const Item* items, int64_t count, const Digit& digit, int64_t* places,
                  Item* out) {
  constexpr int kHeld = 16;
  Item held[256][kHeld];
  int filled[256] = {};
  for (int64_t i = 0; i < count; ++i) {
    const int d = digit(items[i]);
    held[d][filled[d]] = items[i];
    if (++filled[d] < kHeld) continue;
    std::memcpy(out + places[d], held[d], sizeof(held[d]));
    places[d] += std::exchange(filled[d], 0);
  }
  for (int d = 0; d < 256; ++d) std::copy_n(held[d], filled[d], out + places[d]);
}

/// Sorts `count` items stably, a byte of their keys at a time, with room for as many after them.
/// Returns the half that they end up in.
template <class Key, class Item>
Item* SortByRadix(Item* items, int64_t count) {
  constexpr int kPasses = sizeof(Key);
  const auto digit = [](const Item& item, int pass) {
    return static_cast<uint8_t>((static_cast<Key>(item) ^ ~kHighestKey<Key>) >> 8 * pass);
  };
  Key varying = 0;
  for (int64_t i = 0; i < count; ++i)
    varying |= static_cast<Key>(items[i]) ^ static_cast<Key>(items[0]);
  Item* spare = items + count;
  for (int pass = 0; pass < kPasses; ++pass) {
    if (static_cast<uint8_t>(varying >> 8 * pass) == 0) continue;
    // Two halves go side by side, so that equal digits do not wait for each other's counter.
    const int64_t half = count / 2;
    const Item* const second = items + half;
    int64_t places[2][256] = {};
    for (int64_t i = 0; i < half; ++i) {
      ++places[0][digit(items[i], pass)];
      ++places[1][digit(second[i], pass)];
    }
    if (count % 2 == 1) ++places[1][digit(second[half], pass)];
    int64_t total = 0;
    for (int d = 0; d < 256; ++d) {
      for (auto& of_half : places) total += std::exchange(of_half[d], total);
    }
    if (AreCrowded<Item>(places[0], count)) {
      DealBuffered(
          items, count, [&](const Item& item) { return digit(item, pass); }, places[0], spare);
    } else {
      for (int64_t i = 0; i < half; ++i) {
        const Item a = items[i];
        const Item b = second[i];
        spare[places[0][digit(a, pass)]++] = a;
        spare[places[1][digit(b, pass)]++] = b;
      }
      if (count % 2 == 1) spare[places[1][digit(second[half], pass)]] = second[half];
    }
    std::swap(items, spare);
  }
  return items;
}

template <class Key>
FewKeys<Key> KeysOf(const Run<Key>& run) {
  FewKeys<Key> keys = {};
  ReadKeys(run, 0, run.length, keys.data());
  return keys;
}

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

template <class Key>
void FindMode(const ModeKernel& kernel, const Run<Key> run, Workspace& workspace) {
  Key mode = kHighestKey<Key>;
  int64_t most = 0;
  if (run.length <= kFewKeys) {
    const FewKeys<Key> keys = KeysOf(run);
    const FewKeys<Key> counts = CompareFew<Tally::Equals>(keys, static_cast<int>(run.length));
    for (int i = 0; i < run.length; ++i) most = std::max<int64_t>(most, counts[i]);
    for (int i = 0; i < run.length; ++i) {
      const Key rarer = -Key{counts[i] != static_cast<Key>(most)};
      mode = Least<Key>(mode, (rarer & kHighestKey<Key>) | (~rarer & keys[i]));
    }
  } else {
    Key* keys = workspace.Take<Key>(2 * run.length);
    ReadKeys(run, 0, run.length, keys);
    keys = SortByRadix<Key>(keys, run.length);
    // A key is more frequent than the best so far if it is still there `most` places on.
    for (int64_t i = 0; i + most < run.length; ++i) {
      for (; i + most < run.length && keys[i + most] == keys[i]; ++most) mode = keys[i];
    }
  }
  int64_t position = 0;
  for (int64_t skipped = kFewKeys; skipped == kFewKeys && position < run.length;
       position += skipped) {
    FewKeys<Key> keys;
    const int64_t count = std::min<int64_t>(kFewKeys, run.length - position);
    ReadKeys(run, position, count, keys.data());
    skipped = std::find(keys.begin(), keys.begin() + count, mode) - keys.begin();
  }
  kernel.Emit(run, position, most);
}

}  // namespace

void RunSort(const SortKernel& kernel) {
  VisitKey(kernel.runs, [&]<class Key>(Key) {
    ForEachRun<Key>(kernel.runs, kNoRunIsAlone, [&](const Run<Key>& run, Workspace& workspace) {
      SortRun(kernel, run, workspace);
    });
  });
}

void RunMode(const ModeKernel& kernel) {
  VisitKey(kernel.runs, [&]<class Key>(Key) {
    ForEachRun<Key>(kernel.runs, kNoRunIsAlone, [&](const Run<Key>& run, Workspace& workspace) {
      FindMode(kernel, run, workspace);
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunSort);
void RunOnCpu(const SortKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunSort)(kernel); }

HWY_EXPORT(RunMode);
void RunOnCpu(const ModeKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunMode)(kernel); }

}  // namespace sheaf::detail
#endif

// Sorting and the mode, one thread to a run: a few keys are compared each with each, and more are
// sorted by radix, which takes about the same time for any data. The mode first sifts out the keys
// that are too rare to win.
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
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

/// A key and how often it occurs. The better one is more frequent, or else smaller.
template <class Key>
struct Candidate {
  void Offer(const Candidate& other) {
    if (other.count > count || (other.count == count && other.key < key)) *this = other;
  }

  Key key;
  int64_t count;
};

template <class Key>
Candidate<Key> ModeOfFew(const FewKeys<Key>& keys, int size) {
  const FewKeys<Key> counts = CompareFew<Tally::Equals>(keys, size);
  Key most = 0;
  Key mode = kHighestKey<Key>;
  for (int i = 0; i < size; ++i) most = Greatest(most, counts[i]);
  for (int i = 0; i < size; ++i) {
    const Key rarer = -Key{counts[i] != most};
    mode = Least<Key>(mode, (rarer & kHighestKey<Key>) | (~rarer & keys[i]));
  }
  return {mode, most};
}

template <class Key>
Candidate<Key> ModeOfSorted(const Key* keys, int64_t size) {
  Key mode = kHighestKey<Key>;
  int64_t most = 0;
  // A key is more frequent than the best so far if it is still there `most` places on.
  for (int64_t i = 0; i + most < size; ++i) {
    for (; i + most < size && keys[i + most] == keys[i]; ++most) mode = keys[i];
  }
  return {mode, most};
}

/// Sifting goes on while it drops one key in this many.
constexpr int64_t kWorthSifting = 3;

/// Drops keys that cannot beat `best`, and returns how many are left. Keys are counted in hashed
/// buckets, and none is more frequent than its bucket is full. The hash multiplies by `factor`.
/// If a bucket overflows the counts are of no use, and only the key that did it can be dropped.
template <class Key>
int64_t Sift(Key* keys, int64_t size, std::span<uint8_t> room, uint64_t factor,
             Candidate<Key>& best) {
  constexpr size_t kBucketsPerKey = 16;
  const std::span counts = room.first(std::bit_floor(std::min(room.size(), size * kBucketsPerKey)));
  const int shift = std::countl_zero(counts.size()) + 1;
  const auto count_of = [&](Key key) -> uint8_t& {
    return counts[static_cast<uint64_t>(key) * factor >> shift];
  };
  std::ranges::fill(counts, 0);
  const Key* likely =
      std::find_if(keys, keys + size, [&](Key key) { return ++count_of(key) == 0; });
  const bool overflowed = likely != keys + size;
  if (!overflowed) {
    uint8_t fullest = 0;
    for (const uint8_t count : counts) fullest = std::max(fullest, count);
    likely = std::find_if(keys, keys + size, [&](Key key) { return count_of(key) == fullest; });
  }
  const Candidate<Key> tried{*likely, std::count(keys, keys + size, *likely)};
  best.Offer(tried);
  if (overflowed && tried.count < size / kWorthSifting) return size;
  const int64_t needed = overflowed ? 0 : std::max<int64_t>(best.count, 2);
  int64_t left = 0;
  for (int64_t i = 0; i < size; ++i) {
    const Key key = keys[i];
    keys[left] = key;
    left += (count_of(key) >= needed) & (key != tried.key);
  }
  return left;
}

template <class Key>
Candidate<Key> ModeOfMany(const Run<Key>& run, Workspace& workspace) {
  int64_t size = run.length;
  Key* const keys = workspace.Take<Key>(2 * size);
  ReadKeys(run, 0, size, keys);
  Candidate<Key> best{keys[0], 1};
  for (int64_t i = 0; i < size; ++i) best.key = Least(best.key, keys[i]);
  // The counts borrow the room that sorting needs.
  const std::span room(reinterpret_cast<uint8_t*>(keys + size), size * sizeof(Key));
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t factor = 1;
  for (int64_t before = 2 * size; size > kFewKeys && before - size >= before / kWorthSifting;)
    before = std::exchange(size, Sift(keys, size, room, factor *= kGoldenRatio, best));
  if (size > kFewKeys) {
    best.Offer(ModeOfSorted(SortByRadix<Key>(keys, size), size));
  } else {
    FewKeys<Key> few = {};
    std::copy_n(keys, size, few.begin());
    best.Offer(ModeOfFew(few, static_cast<int>(size)));
  }
  return best;
}

template <class Key>
void FindMode(const ModeKernel& kernel, const Run<Key> run, Workspace& workspace) {
  const auto [mode, most] = run.length <= kFewKeys
                                ? ModeOfFew(KeysOf(run), static_cast<int>(run.length))
                                : ModeOfMany(run, workspace);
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

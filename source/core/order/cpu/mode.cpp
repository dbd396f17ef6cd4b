// The mode, one thread to a slice. Keys that are too rare to win are sifted out. If few are left
// they are compared each with each, and otherwise sorted.
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include "sheaf/core/order/cpu/slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/mode.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/order/cpu/keys.inc"
#include "sheaf/core/order/cpu/radix.inc"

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
  const FewKeys<Key> counts = CompareFew<Compared::Equals>(keys, size);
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

/// Drops keys that cannot beat `best`, and returns how many are left. Keys are counted in hashed
/// buckets, and none is more frequent than its bucket is full. The hash multiplies by `factor`.
/// If a bucket overflows the counts are of no use, and only the key that did it can be dropped.
template <class Key>
int64_t Sift(Key* keys, int64_t size, std::span<uint8_t> room, uint64_t factor,
             Candidate<Key>& best) {
  const std::span counts =
      room.first(std::bit_floor(std::min(room.size(), size * OrderPolicy::kBucketsPerKey)));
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
  if (overflowed && tried.count < size / OrderPolicy::kWorthSifting) return size;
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
Candidate<Key> ModeOf(const KeySlice<Key>& slice, bool omits, Workspace& workspace) {
  if (slice.length <= kFewKeys) {
    FewKeys<Key> few = {};
    const int64_t size = ReadKept(slice, omits, 0, slice.length, few.data());
    return ModeOfFew(few, static_cast<int>(size));
  }
  Key* const keys = workspace.Take<Key>(2 * slice.length);
  int64_t size = ReadKept(slice, omits, 0, slice.length, keys);
  if (size == 0) return {};
  Candidate<Key> best{keys[0], 1};
  for (int64_t i = 0; i < size; ++i) best.key = Least(best.key, keys[i]);
  // The counts borrow the room that sorting needs.
  const std::span room(reinterpret_cast<uint8_t*>(keys + size), size * sizeof(Key));
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  uint64_t factor = 1;
  for (int64_t before = 2 * size;
       size > kFewKeys && before - size >= before / OrderPolicy::kWorthSifting;)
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
void FindMode(const ModeKernel& kernel, const KeySlice<Key> slice, Workspace& workspace) {
  const auto [mode, most] = ModeOf(slice, kernel.slices.omits, workspace);
  int64_t position = 0;
  for (int64_t skipped = kFewKeys; skipped == kFewKeys && position < slice.length;
       position += skipped) {
    FewKeys<Key> keys;
    const int64_t count = std::min<int64_t>(kFewKeys, slice.length - position);
    ReadKeys(slice, position, count, keys.data());
    skipped = std::find(keys.begin(), keys.begin() + count, mode) - keys.begin();
  }
  while (most > 0 && mode == slice.left_out &&
         (slice[position] != mode || slice.IsMasked(position)))
    ++position;
  kernel.Emit(slice, position, most);
}

}  // namespace

void RunMode(const ModeKernel& kernel) {
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(kernel.slices, kNoSliceIsAlone,
                      [&](const KeySlice<Key>& slice, Workspace& workspace) {
                        FindMode(kernel, slice, workspace);
                      });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunMode);
void RunOnCpu(const ModeKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunMode)(kernel); }

}  // namespace sheaf::detail
#endif

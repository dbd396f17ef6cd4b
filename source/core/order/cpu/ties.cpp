// Ranks come from a sort of each slice, and distinct keys are counted in a hash table.
#include "sheaf/core/order/ties.h"

#include <array>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "sheaf/core/kernel/hash.h"
#include "sheaf/core/order/cpu/slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/ties.cpp"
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

/// Ranks the elements of a sorted slice, a stretch at a time.
template <class Key>
struct Ranker {
  using RankPosition = RankKernel::RankPosition;
  static constexpr RankPosition kAtStart = {0, 0, 0, -1};

  bool IsRanked(const Placed<Key>& item) const {
    return has_ranks && (!kernel.kept || slice.Keeps(item.position, item.key));
  }

  /// `rank` is as the items before `begin` have left it.
  void Write(int64_t begin, int64_t end, RankPosition rank) const {
    for (int64_t i = begin; i < end; ++i) {
      const Placed<Key> item = items[i];
      if (i == rank.end && i < kept) {
        for (rank.first = i; rank.end < kept && items[rank.end].key == item.key;) ++rank.end;
        ++rank.run;
      }
      const bool is_ranked = IsRanked(item);
      kernel.OutAt(slice, item.position) = is_ranked ? kernel.RankAt(rank) : NAN;
      rank.own += is_ranked;
    }
  }

  /// The run that a stretch ends in, and how many ranked items and runs it has.
  RankPosition Survey(int64_t begin, int64_t end) const {
    const auto run = std::ranges::equal_range(items, items + kept, items[Least(end, kept) - 1].key,
                                              {}, &Placed<Key>::key);
    RankPosition found{run.begin() - items, run.end() - items, 0, 0};
    if (kernel.method != RankMethod::Dense && kernel.method != RankMethod::Ordinal) return found;
    for (int64_t i = begin; i < end; ++i) {
      found.own += IsRanked(items[i]);
      found.run += i < kept && (i == 0 || items[i].key != items[i - 1].key);
    }
    return found;
  }

  void WriteTogether(const ThreadParts& parts) const {
    std::vector<RankPosition> before(parts.size() + 1, kAtStart);
    parts.ForEach([&](int64_t part, int64_t begin, int64_t end) {
      if (has_ranks) before[part + 1] = Survey(begin, end);
    });
    for (int64_t part = 1; part < parts.size(); ++part) {
      before[part].own += before[part - 1].own;
      before[part].run += before[part - 1].run;
    }
    parts.ForEach(
        [&](int64_t part, int64_t begin, int64_t end) { Write(begin, end, before[part]); });
  }

  const RankKernel& kernel;
  const KeySlice<Key>& slice;
  const Placed<Key>* items;
  int64_t kept;
  bool has_ranks;
};

template <class Key>
void RankSlice(const RankKernel& kernel, const KeySlice<Key>& slice, Workspace& workspace) {
  const ThreadParts parts(slice.length);
  const Placed<Key>* const items = SortedTogether(slice, parts, workspace);
  const int64_t kept = kernel.kept ? kernel.kept[slice.cell] : slice.length;
  const bool has_ranks = kept > 0 && !kernel.HasNaN(slice, items[0].key, items[kept - 1].key);
  const Ranker<Key> ranker{kernel, slice, items, kept, has_ranks};
  parts.size() == 1 ? ranker.Write(0, slice.length, ranker.kAtStart) : ranker.WriteTogether(parts);
}

/// An open hash table that grows, so that few distinct keys stay in the cache. A free slot has 0.
template <class Key>
class KeySet {
 public:
  /// For no more than `most` keys.
  KeySet(int64_t most, Workspace& workspace)
      : most_bits_(BitsFor(most * OrderPolicy::kSlotsPerKey)),
        slots_(workspace.Take<Key>((int64_t{1} << most_bits_) + most)) {
    Clear(std::min(most_bits_, OrderPolicy::kFirstSetBits));
  }

  int64_t size() const { return size_ + has_zero_; }

  void Add(const Key* keys, int64_t count) {
    if (bits_ < most_bits_ && (size_ + count) * OrderPolicy::kSlotsPerKey > int64_t{1} << bits_)
      Grow();
    Key* const slots = slots_;
    const int shift = 64 - bits_;
    const uint64_t last = (uint64_t{1} << bits_) - 1;
    int64_t added = 0;
    bool has_zero = false;
    for (int64_t i = 0; i < count; ++i) {
      __builtin_prefetch(slots + (Hash(keys[std::min(i + kAhead, count - 1)]) >> shift));
      const Key key = keys[i];
      uint64_t slot = Hash(key) >> shift;
      while ((slots[slot] != key) & (slots[slot] != 0)) slot = (slot + 1) & last;
      added += slots[slot] != key;
      slots[slot] = key;
      has_zero |= key == 0;
    }
    size_ += added;
    has_zero_ |= has_zero;
  }

 private:
  static constexpr int64_t kAhead = 16;

  void Clear(int bits) {
    std::fill_n(slots_, int64_t{1} << bits, 0);
    bits_ = bits;
    size_ = 0;
  }

  void Grow() {
    Key* const listed = slots_ + (int64_t{1} << most_bits_);
    const int64_t count =
        std::remove_copy(slots_, slots_ + (int64_t{1} << bits_), listed, 0) - listed;
    Clear(std::min(most_bits_, bits_ + OrderPolicy::kSetGrowthBits));
    Add(listed, count);
  }

  int most_bits_;
  Key* slots_;
  int bits_ = 0;
  int64_t size_ = 0;
  bool has_zero_ = false;
};

template <class Key>
int64_t CountDistinctIn(const KeySlice<Key>& slice, bool omits, Workspace& workspace) {
  if (slice.length == 0) return 0;
  KeySet<Key> set(slice.length, workspace);
  for (int64_t first = 0; first < slice.length; first += OrderPolicy::kBatchKeys) {
    Key keys[OrderPolicy::kBatchKeys];
    const int64_t count = std::min(OrderPolicy::kBatchKeys, slice.length - first);
    set.Add(keys, ReadKept(slice, omits, first, count, keys));
  }
  return set.size();
}

}  // namespace

void RunRank(const RankKernel& kernel) {
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(kernel.slices, ShareOfThread(kernel.slices),
                      [&](const KeySlice<Key>& slice, Workspace& workspace) {
                        RankSlice(kernel, slice, workspace);
                      });
  });
}

void RunDistinct(const DistinctKernel& kernel) {
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(
        kernel.slices, kNoSliceIsAlone, [&](const KeySlice<Key>& slice, Workspace& workspace) {
          kernel.counts[slice.cell] = CountDistinctIn(slice, kernel.slices.omits, workspace);
        });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunRank);
HWY_EXPORT(RunDistinct);
void RunOnCpu(const RankKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunRank)(kernel); }
void RunOnCpu(const DistinctKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunDistinct)(kernel); }

}  // namespace sheaf::detail
#endif

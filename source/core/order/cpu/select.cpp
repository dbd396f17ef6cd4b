// Selection by histograms. Each round counts the candidates, the elements whose keys are in a
// range, into buckets and narrows the range to the bucket that holds the goal. Once the candidates
// are a small share, their positions are listed so that later rounds skip the rest. It ends when
// few are left or all are equal. A long slice is cut into parts for the threads.
#include <array>
#include <numeric>
#include <vector>

#include "sheaf/core/order/cpu/slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/select.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/order/cpu/keys.inc"

template <class Key, bool kWeighted>
class Selection {
 public:
  Selection(const SelectKernel& kernel, const KeySlice<Key>& slice, Workspace& workspace)
      : kernel_(kernel), slice_(slice), workspace_(workspace), size_(slice.length) {
    if constexpr (kWeighted) masses_ = kernel.MassesOf(slice);
  }

  Neighbours Find() {
    for (bool first = true; size_ > kFewKeys; first = false) {
      const int bits =
          std::min(OrderPolicy::kMostBucketBits, BitsFor(size_) - OrderPolicy::kKeysPerBucketBits);
      const int shift = std::max(0, static_cast<int>(std::bit_width(span())) - bits);
      const Histogram histogram = Count(shift);
      if (first) {
        const uint64_t total =
            std::accumulate(histogram.masses, histogram.masses + histogram.buckets, uint64_t{0});
        if (const auto answer = Start(total, histogram.highest)) return *answer;
      }
      if (histogram.lowest == histogram.highest) return Walk(histogram.lowest);
      int64_t bucket = 0;
      for (; histogram.masses[bucket] < goal_.mass; ++bucket)
        goal_.mass -= histogram.masses[bucket];
      const Unsigned base = static_cast<Unsigned>(low_) + (static_cast<Unsigned>(bucket) << shift);
      const Unsigned last = base + std::min<Unsigned>((Unsigned{1} << shift) - 1, high_ - base);
      low_ = std::max(static_cast<Key>(base), histogram.lowest);
      high_ = std::min(static_cast<Key>(last), histogram.highest);
      if (goal_.next && histogram.masses[bucket] == goal_.mass) return AroundEdge();
      if (static_cast<int64_t>(histogram.counts[bucket]) <=
          std::max<int64_t>(kFewKeys, size_ / OrderPolicy::kListedShare))
        List();
    }
    return AmongFew();
  }

 private:
  using Unsigned = std::make_unsigned_t<Key>;

  struct Histogram {
    const uint64_t* counts;
    const uint64_t* masses;
    int64_t buckets;
    Key lowest, highest;  ///< Among the candidates.
  };

  Unsigned span() const { return static_cast<Unsigned>(high_) - static_cast<Unsigned>(low_); }
  int64_t parts() const { return CeilDiv(size_, OrderPolicy::kPartKeys); }
  int64_t PositionOf(int64_t i) const { return listed_.empty() ? i : listed_[i]; }
  uint64_t MassOf(int64_t i) const { return kWeighted ? masses_[PositionOf(i)] : 1; }

  HWY_INLINE void Read(int64_t first, int count, Key* keys) const {
    const KeySlice<Key> slice = slice_;
    if (listed_.empty()) return ReadKeys(slice, first, count, keys);
    for (int i = 0; i < count; ++i) keys[i] = slice[listed_[first + i]];
  }

  /// Calls `visit(keys, first, count)` for batches of the elements in play in one part.
  template <class Visitor>
  void ForEachBatch(int64_t part, const Visitor& visit) const {
    const int64_t end = std::min(size_, (part + 1) * OrderPolicy::kPartKeys);
    for (int64_t first = part * OrderPolicy::kPartKeys; first < end;
         first += OrderPolicy::kBatchKeys) {
      Key keys[OrderPolicy::kBatchKeys];
      const int count = static_cast<int>(std::min(OrderPolicy::kBatchKeys, end - first));
      Read(first, count, keys);
      visit(keys, first, count);
    }
  }

  /// Sets the goal, or gives the answer of a slice that has a NaN or no mass.
  std::optional<Neighbours> Start(uint64_t total, Key highest) {
    if (total == 0) return Neighbours{Neighbours::kEmpty, Neighbours::kEmpty};
    if (slice_.IsNaN(highest)) {
      int64_t position = 0;
      while (slice_[position] != highest) ++position;
      return Neighbours{position, position};
    }
    goal_ = kernel_.GoalOf(slice_.cell, total, kernel_.wanted.KeptOf(slice_.cell, slice_.length));
    return std::nullopt;
  }

  Histogram Count(int shift) {
    // What is out of range goes to spare buckets. Each part has counts, masses and its extremes.
    const auto buckets = static_cast<int>(span() >> shift) + 1;
    const int64_t plane = buckets + OrderPolicy::kSpareBuckets;
    const int64_t stride = (kWeighted ? 2 : 1) * plane + 2;
    auto* const tables = workspace_.Take<uint64_t>(parts() * stride);
    ParallelFor(parts(), size_, [&](int64_t part) {
      uint64_t* const counts = tables + part * stride;
      std::fill_n(counts, stride, 0);
      Key lowest = high_;
      Key highest = low_;
      ForEachBatch(part, [&](const Key* keys, int64_t first, int count) {
        int where[OrderPolicy::kBatchKeys];
        // Locals, which the compiler knows that no store can change.
        const Key from = low_;
        const Key to = high_;
        const int by = shift;
        const int spare = buckets;
        Key least = lowest;
        Key most = highest;
        for (int i = 0; i < count; ++i) {
          const Key outside = -Key{keys[i] < from} | -Key{keys[i] > to};
          const auto bucket = static_cast<int>((static_cast<Unsigned>(keys[i]) - from) >> by);
          where[i] = static_cast<int>((outside & (spare + (i & (OrderPolicy::kSpareBuckets - 1)))) |
                                      (~outside & bucket));
          least = Least<Key>(least, (outside & to) | (~outside & keys[i]));
          most = Greatest<Key>(most, (outside & from) | (~outside & keys[i]));
        }
        lowest = least;
        highest = most;
        for (int i = 0; i < count; ++i) {
          ++counts[where[i]];
          if constexpr (kWeighted) counts[plane + where[i]] += MassOf(first + i);
        }
      });
      counts[stride - 2] = lowest;
      counts[stride - 1] = highest;
    });
    Histogram histogram{tables, tables + (kWeighted ? plane : 0), buckets, high_, low_};
    for (int64_t part = 0; part < parts(); ++part) {
      const uint64_t* const table = tables + part * stride;
      for (int64_t i = 0; part > 0 && i < stride - 2; ++i) tables[i] += table[i];
      histogram.lowest = std::min(histogram.lowest, static_cast<Key>(table[stride - 2]));
      histogram.highest = std::max(histogram.highest, static_cast<Key>(table[stride - 1]));
    }
    return histogram;
  }

  void List() {
    std::vector<std::vector<int64_t>> lists(parts());
    ParallelFor(parts(), size_, [&, low = low_, high = high_](int64_t part) {
      ForEachBatch(part, [&](const Key* keys, int64_t first, int count) {
        int found[OrderPolicy::kBatchKeys];
        int size = 0;
        const Pack<Key> lowest = low;
        const Pack<Key> highest = high;
        for (int i = 0; i < count; i += Pack<Key>::kLanes) {
          const auto some = Pack<Key>::Load(keys + i, count - i);
          if (All(some < lowest || some > highest)) continue;
          for (int k = i; k < std::min<int>(count, i + Pack<Key>::kLanes); ++k) {
            found[size] = k;
            size += (keys[k] >= low) & (keys[k] <= high);
          }
        }
        for (int i = 0; i < size; ++i) lists[part].push_back(PositionOf(first + found[i]));
      });
    });
    for (size_t i = 1; i < lists.size(); ++i)
      lists[0].insert(lists[0].end(), lists[i].begin(), lists[i].end());
    listed_ = std::move(lists[0]);
    size_ = std::ssize(listed_);
  }

  /// The candidates all have `key`, so they are in order already.
  Neighbours Walk(Key key) const {
    uint64_t mass = 0;
    int64_t i = 0;
    for (; mass < goal_.mass; ++i) mass += MassOf(i) & -uint64_t{slice_[PositionOf(i)] == key};
    const int64_t lower = PositionOf(i - 1);
    while (goal_.next && slice_[PositionOf(i)] != key) ++i;
    return {lower, goal_.next ? PositionOf(i) : lower};
  }

  /// The two neighbours are the last element in the range and the first one above it.
  Neighbours AroundEdge() const {
    struct Edge {
      Key below, above;
    };
    std::vector<Edge> edges(parts());
    ParallelFor(parts(), size_, [&, low = low_, high = high_](int64_t part) {
      Edge edge{low, kHighestKey<Key>};
      ForEachBatch(part, [&](const Key* keys, int64_t /*first*/, int count) {
        for (int i = 0; i < count; ++i) {
          const Key over = -Key{keys[i] > high};
          edge.below = Greatest<Key>(edge.below, (over & low) | (~over & keys[i]));
          edge.above = Least<Key>(edge.above, (over & keys[i]) | (~over & kHighestKey<Key>));
        }
      });
      edges[part] = edge;
    });
    int64_t lower_part = 0;
    int64_t upper_part = 0;
    for (int64_t part = 1; part < parts(); ++part) {
      if (edges[part].below >= edges[lower_part].below) lower_part = part;
      if (edges[part].above < edges[upper_part].above) upper_part = part;
    }
    int64_t lower = std::min(size_, (lower_part + 1) * OrderPolicy::kPartKeys) - 1;
    int64_t upper = upper_part * OrderPolicy::kPartKeys;
    while (slice_[PositionOf(lower)] != edges[lower_part].below) --lower;
    while (slice_[PositionOf(upper)] != edges[upper_part].above) ++upper;
    return {PositionOf(lower), PositionOf(upper)};
  }

  Neighbours AmongFew() {
    const auto size = static_cast<int>(size_);
    FewKeys<Key> keys = {};
    Read(0, size, keys.data());
    const FewKeys<Key> ranks = CompareFew<Compared::Rank>(keys, size);
    FewKeys<int> order = {};
    for (int i = 0; i < size; ++i) order[ranks[i]] = i;
    FewKeys<uint64_t> masses;  // Cumulative, in order.
    uint64_t total = kWeighted ? 0 : size;
    if constexpr (kWeighted) {
      // Scaling is a loop of its own, which can be vectorised.
      FewKeys<FloatOf<Key>> weights;
      FewKeys<uint64_t> own;
      for (int i = 0; i < size; ++i) weights[i] = masses_.weights[masses_.where[PositionOf(i)]];
      for (int i = 0; i < size; ++i) own[i] = masses_.scale(weights[i]);
      for (int i = 0; i < size; ++i) masses[i] = total += own[order[i]];
    }
    if (listed_.empty()) {
      if (const auto answer = Start(total, keys[order[size - 1]])) return *answer;
    }
    const int64_t rank = kWeighted ? std::count_if(masses.begin(), masses.begin() + size,
                                                   [&](uint64_t mass) { return mass < goal_.mass; })
                                   : static_cast<int64_t>(goal_.mass) - 1;
    return {PositionOf(order[rank]), PositionOf(order[rank + goal_.next])};
  }

  const SelectKernel& kernel_;
  const KeySlice<Key> slice_;
  Workspace& workspace_;
  SelectKernel::Masses<Key> masses_ = {};
  SelectKernel::Goal goal_ = {};  ///< Its mass counts from the first candidate.
  Key low_ = ~kHighestKey<Key>;
  Key high_ = kHighestKey<Key>;
  int64_t size_;                 ///< How many elements are in play.
  std::vector<int64_t> listed_;  ///< Their positions, ascending; empty while all are.
};

template <class Key>
Neighbours SelectIn(const SelectKernel& kernel, const KeySlice<Key>& slice, Workspace& workspace) {
  if (slice.length == 0) return {Neighbours::kEmpty, Neighbours::kEmpty};
  if (kernel.weights == nullptr) return Selection<Key, false>(kernel, slice, workspace).Find();
  if (!kernel.HasGoodWeights(slice)) return {Neighbours::kBadWeights, Neighbours::kBadWeights};
  return Selection<Key, true>(kernel, slice, workspace).Find();
}

}  // namespace

void RunSelect(const SelectKernel& kernel) {
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(kernel.slices, OrderPolicy::kPartKeys,
                      [&](const KeySlice<Key>& slice, Workspace& workspace) {
                        kernel.out[slice.cell] = SelectIn(kernel, slice, workspace);
                      });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunSelect);
void RunOnCpu(const SelectKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunSelect)(kernel); }

}  // namespace sheaf::detail
#endif

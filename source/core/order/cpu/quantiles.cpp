// Several quantiles of each slice at once, one thread to a slice. The keys are dealt into buckets
// as for a sort, but only the buckets that hold a quantile go on to the next round.
#include <array>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "sheaf/core/order/cpu/slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/order/cpu/quantiles.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

// The second uses the first.
// clang-format off
#include "sheaf/core/order/cpu/keys.inc"
#include "sheaf/core/order/cpu/buckets.inc"
// clang-format on

/// The first element in order at which the cumulative mass reaches `mass`, and where its position
/// goes.
struct QuantileGoal {
  void Set(int64_t position) const {
    if (is_lower) out->lower = position;
    if (is_upper) out->upper = position;
  }

  uint64_t mass;
  Neighbours* out;
  bool is_lower, is_upper;
};

template <class Key>
class Selections {
 public:
  Selections(const QuantilesKernel& kernel, const KeySlice<Key>& slice)
      : kernel_(kernel), slice_(slice), is_weighted_(kernel.select.weights != nullptr) {}

  void Find(Workspace& workspace) {
    const SelectKernel& select = kernel_.select;
    if (slice_.length == 0) return SetAll(Neighbours::kEmpty);
    if (is_weighted_ && !select.HasGoodWeights(slice_)) return SetAll(Neighbours::kBadWeights);
    uint64_t total = is_weighted_ ? 0 : slice_.length;
    if (is_weighted_) masses_ = select.MassesOf(slice_);
    for (int64_t i = 0; is_weighted_ && i < slice_.length; ++i) total += masses_[i];
    if (total == 0) return SetAll(Neighbours::kEmpty);
    if (slice_.length <= OrderPolicy::kSortedPerQuantile * kernel_.count)
      return InSorted(Sorted(slice_, workspace), total);
    const Stretch<Key> room = RoomFor(slice_, workspace);
    const Key* const keys = reinterpret_cast<const Key*>(room.spare);
    if (!SetIfNaN(keys)) Narrow(room, keys, AllSought(total), 0, true);
  }

 private:
  Neighbours& OutOf(int64_t i) const { return kernel_.OutOf(i, slice_.cell); }
  SelectKernel::Goal GoalOf(int64_t i, uint64_t total) const {
    const SelectKernel& select = kernel_.select;
    return select.GoalAt(kernel_.qs[i], total, select.wanted.KeptOf(slice_.cell, slice_.length));
  }

  void SetAll(int64_t position) const {
    for (int64_t i = 0; i < kernel_.count; ++i) OutOf(i) = {position, position};
  }

  /// The first NaN is every quantile.
  bool SetIfNaN(const Key* keys) const {
    Key highest = 0;
    for (int64_t i = 0; i < slice_.length; ++i) highest = Greatest(highest, keys[i]);
    if (!slice_.IsNaN(highest)) return false;
    SetAll(std::find(keys, keys + slice_.length, highest) - keys);
    return true;
  }

  void InSorted(const Placed<Key>* items, uint64_t total) const {
    const Placed<Key>* first_nan = items + slice_.length;
    while (first_nan > items && slice_.IsNaN(first_nan[-1].key)) --first_nan;
    if (first_nan < items + slice_.length) return SetAll(first_nan->position);
    if (is_weighted_) return Walk(items, AllSought(total), 0);
    for (int64_t i = 0; i < kernel_.count; ++i) {
      const auto [mass, next] = GoalOf(i, total);
      OutOf(i) = {items[mass - 1].position, items[mass - 1 + next].position};
    }
  }

  /// In the order of their masses.
  std::vector<QuantileGoal> AllSought(uint64_t total) const {
    std::vector<QuantileGoal> all;
    all.reserve(2 * kernel_.count);
    for (int64_t i = 0; i < kernel_.count; ++i) {
      const auto [mass, next] = GoalOf(i, total);
      all.push_back({mass, &OutOf(i), true, !next});
      if (next) all.push_back({mass + 1, &OutOf(i), false, true});
    }
    std::ranges::sort(all, {}, &QuantileGoal::mass);
    return all;
  }

  /// For items in order, which come after the mass `before`.
  template <class Item>
  void Walk(const Item* items, std::span<const QuantileGoal> all, uint64_t before) const {
    int64_t passed = 0;
    for (const QuantileGoal& sought : all) {
      if (!is_weighted_) passed = static_cast<int64_t>(sought.mass - before);
      while (is_weighted_ && before < sought.mass)
        before += masses_[ItemAt<Key>(items, passed++).position];
      sought.Set(ItemAt<Key>(items, passed - 1).position);
    }
  }

  /// `from` is in the stretch's spare half.
  template <class Item>
  void Narrow(const Stretch<Key> stretch, const Item* from, std::span<const QuantileGoal> all,
              uint64_t before, bool by_value) const {
    const int64_t count = stretch.count;
    if (count <= OrderPolicy::kSortedPerQuantile * std::ssize(all)) {
      SortInto(stretch, from, by_value);
      return Walk(stretch.items, all, before);
    }
    const Buckets<Key> buckets(from, count, by_value && stretch.is_float);
    if (buckets.lowest == buckets.highest) return Walk(from, all, before);
    buckets.Find(from, count, stretch.buckets);
    struct Bucket {
      int64_t count, place;
      uint64_t mass;
      bool is_wanted;
    };
    std::vector<Bucket> table(buckets.size);
    for (int64_t i = 0; i < count; ++i) ++table[stretch.buckets[i]].count;
    for (int64_t i = 0; is_weighted_ && i < count; ++i)
      table[stretch.buckets[i]].mass += masses_[ItemAt<Key>(from, i).position];

    int64_t wanted = 0;
    uint64_t passed = before;
    for (auto next = all.begin(); Bucket & bucket : table) {
      passed += bucket.mass = is_weighted_ ? bucket.mass : bucket.count;
      for (; next != all.end() && next->mass <= passed; ++next) bucket.is_wanted = true;
      bucket.place = wanted;
      wanted += bucket.is_wanted ? bucket.count : 0;
    }
    for (int64_t i = 0; i < count; ++i) {
      Bucket& bucket = table[stretch.buckets[i]];
      if (bucket.is_wanted) stretch.items[bucket.place++] = ItemAt<Key>(from, i);
    }
    for (const Bucket& bucket : table) {
      if (bucket.is_wanted) {
        const auto end =
            std::ranges::upper_bound(all, before + bucket.mass, {}, &QuantileGoal::mass);
        const Stretch<Key> part = stretch.Part(bucket.place - bucket.count, bucket.place).Swapped();
        Narrow(part, part.spare, {all.begin(), end}, before, !buckets.is_by_value());
        all = {end, all.end()};
      }
      before += bucket.mass;
    }
  }

  const QuantilesKernel& kernel_;
  const KeySlice<Key>& slice_;
  bool is_weighted_;
  SelectKernel::Masses<Key> masses_ = {};
};

}  // namespace

void RunQuantiles(const QuantilesKernel& kernel) {
  const KeySlices& slices = kernel.select.slices;
  VisitKey(slices, [&]<class Key>(Key) {
    ForEachSlice<Key>(slices, kNoSliceIsAlone, [&](const KeySlice<Key>& slice, Workspace& room) {
      Selections<Key>(kernel, slice).Find(room);
    });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunQuantiles);
void RunOnCpu(const QuantilesKernel& kernel) {
  // One at a time, all the threads can work on a long slice.
  const Layout& layout = kernel.select.slices.layout;
  const int64_t idle_factor = ThreadCount() / (layout.bags * layout.inner);
  const bool are_long = layout.rows / layout.bags > OrderPolicy::kPartKeys;
  if (kernel.count > (are_long ? std::max<int64_t>(idle_factor, 1) : 1))
    return HWY_DYNAMIC_DISPATCH(RunQuantiles)(kernel);
  for (int64_t i = 0; i < kernel.count; ++i) RunOnCpu(kernel.At(i));
}

}  // namespace sheaf::detail
#endif

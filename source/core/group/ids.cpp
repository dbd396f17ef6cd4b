// A sample of the ids chooses the first of these ways that suits them. All give the same result.
// - Marking: a table with a place for each id of their range, if that is small.
// - Parts: on the CPU, a small table for each part of their range, if many differ.
// - Guessing: on the CPU, one pass through the table of a larger sample, if that has all the ids.
// - Hashing: a hash table, if many ids repeat. Only the distinct ones are sorted.
// - Sorting: all the ids are sorted, which also splits them.
#include "sheaf/core/group/ids.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/id_kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/cpu/serial.h"
#include "sheaf/tensor/scopes.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

struct Span {
  uint64_t width() const { return Above(highest, lowest); }
  int bits() const { return static_cast<int>(std::bit_width(width() | 1)); }

  int64_t lowest, highest;
};

Span SpanOf(const XTensor& ids) {
  const XTensor found = Empty({2}, DataType::Int64, ids.device());
  Tally(ids.device(), ids.size(), SpanTally{IndicesIn(ids), found.data<int64_t>()});
  const std::vector<int64_t> ends = found.ToVector<int64_t>();
  return {ends[0], ends[1]};
}

/// A SortIdsKernel that has run, and its memory.
struct SortedIds {
  SortedIds(const XTensor& ids, const Span& span) : positions(ids.device(), ids.size()) {
    const int bits = span.bits();
    sorted = Empty(ids.shape(), bits > 32 ? DataType::Int64 : DataType::Int32, ids.device());
    kernel = {IndicesIn(ids), ids.size(), span.lowest, bits, IndicesIn(sorted), positions.data()};
    Launch(ids.device(), kernel);
  }

  Scratch<int32_t> positions;
  XTensor sorted;
  SortIdsKernel kernel;
};

/// Bags from Int32 keys that are known to be good, and perhaps their split.
Segments WithKeys(const XTensor& keys, int64_t bags, const XTensor& split = {}) {
  const DeferChecks known_good;
  return Bags::Make({.bags = bags,
                     .rows = keys.size(),
                     .edges = keys.size(),
                     .longest = keys.size(),
                     .keys = AreBytes(bags) ? CheckedKeys("GroupBy", "key", keys, bags) : keys,
                     .split = split});
}

GroupByResult BySorting(const XTensor& ids, const Span& span) {
  const int64_t count = ids.size();
  const Device device = ids.device();
  const SortedIds sorted(ids, span);
  const XTensor distinct = EmptyLike(ids);
  const XTensor runs = Empty({}, DataType::Int64, device);
  const XTensor split = Empty({2 * count + 1}, DataType::Int64, device);
  const XTensor owners = Empty({count}, DataType::Int32, device);
  Tally(device, count,
        RunsTally{sorted.kernel, runs.data<int64_t>(), split.data<int64_t>(),
                  owners.data<int32_t>(), IndicesIn(distinct)});
  const auto bags = runs.Item<int64_t>();
  return {View(distinct, {bags}), WithKeys(owners, bags, View(split, {bags + 1 + count}))};
}

/// Bags from memory of EmptyKeys.
Segments WithCheckedKeys(const XTensor& keys, int64_t rows, int64_t bags) {
  return Bags::Make({.bags = bags, .rows = rows, .edges = rows, .longest = rows, .keys = keys});
}

/// Bags in which row i has the key `numbers[places[i] - lowest]`.
Segments LookedUp(const XTensor& places, int64_t lowest, const int32_t* numbers, int64_t bags) {
  const int64_t count = places.size();
  const XTensor keys = EmptyKeys(count, bags, places.device());
  const auto look_up = [&]<class Key>(Key) {
    const LookUpIds<Key> body{IndicesIn(places), lowest, numbers, static_cast<Key*>(DataOf(keys))};
    LaunchLoop(places.device(), Each<LookUpIds<Key>>{count, body});
  };
  AreBytes(bags) ? look_up(uint8_t{}) : look_up(int32_t{});
  return WithCheckedKeys(keys, count, bags);
}

GroupByResult ByMarking(const XTensor& ids, const Span& span) {
  const Device device = ids.device();
  const XTensor places = Filled({span.highest - span.lowest + 1}, DataType::Int32, device);
  LaunchLoop(device,
             Each<MarkIds>{ids.size(), {IndicesIn(ids), span.lowest, places.data<int32_t>()}});
  const XTensor distinct = Empty({std::min(places.size(), ids.size())}, ids.dtype(), device);
  const XTensor marks = Empty({}, DataType::Int64, device);
  Tally(device, places.size(),
        MarksTally{
            {marks.data<int64_t>()}, places.data<int32_t>(), span.lowest, IndicesIn(distinct)});
  const auto bags = marks.Item<int64_t>();
  return {View(distinct, {bags}), LookedUp(ids, span.lowest, places.data<int32_t>(), bags)};
}

/// The distinct ids in no order, the slots that they have in a hash table, and each row's slot.
struct Hashed {
  XTensor ids, slots, slots_of_rows;
  XTensor table;
};

/// The ids of a hash table in order, and each slot's place among those.
struct Ranked {
  Ranked(const Hashed& hashed, DataType dtype)
      : distinct(Empty(hashed.ids.shape(), dtype, hashed.ids.device())),
        numbers(distinct.device(), hashed.table.size()) {
    const SortedIds sorted(hashed.ids, SpanOf(hashed.ids));
    LaunchLoop(distinct.device(),
               Each<RankSlots>{distinct.size(),
                               {hashed.ids.data<int64_t>(), hashed.slots.data<int32_t>(),
                                sorted.positions.data(), numbers.data(), IndicesIn(distinct)}});
  }

  XTensor distinct;
  Scratch<int32_t> numbers;
};

/// Nothing if a table of 2^bits slots is too small.
std::optional<Hashed> InTable(const XTensor& ids, int bits) {
  const Device device = ids.device();
  const XTensor memory = Filled({(int64_t{1} << bits) + 2}, DataType::Int64, device,
                                {"GroupBy", IdTable::kFree, DataType::Int64});
  const IdTable table{memory.data<int64_t>(), bits};
  const XTensor of_rows = Empty(ids.shape(), DataType::Int32, device);
  LaunchLoop(device,
             Each<InsertIds>{ids.size(),
                             {IndicesIn(ids), ids.size() - 1, table, of_rows.data<int32_t>()}});
  if (View(memory, {}, table.size() + 1).Item<int64_t>() != IdTable::kFree) return std::nullopt;
  const XTensor listed = EmptyLike(memory);
  const XTensor slots = Empty(memory.shape(), DataType::Int32, device);
  const XTensor found = Empty({}, DataType::Int64, device);
  Tally(device, table.size() + 1,
        SlotsTally{{found.data<int64_t>()}, table, listed.data<int64_t>(), slots.data<int32_t>()});
  const auto count = found.Item<int64_t>();
  return Hashed{View(listed, {count}), View(slots, {count}), of_rows, memory};
}

int64_t SlotsFor(int64_t expected, int64_t most) {
  const int64_t cached =
      std::min({expected * IdPolicy::kCachedSlotsPerId, IdPolicy::kCachedSlots, most});
  return std::max(cached, expected * IdPolicy::kSlotsPerId);
}

std::optional<GroupByResult> ByHashing(const XTensor& ids, int64_t expected) {
  const int64_t most_slots = std::min<int64_t>(ids.size(), 1 << 30);
  for (int64_t slots = SlotsFor(expected, most_slots); slots <= most_slots;
       slots *= IdPolicy::kGrowth) {
    const std::optional<Hashed> hashed = InTable(ids, BitsFor(slots));
    if (!hashed) continue;
    const Ranked ranked(*hashed, ids.dtype());
    return GroupByResult{ranked.distinct, LookedUp(hashed->slots_of_rows, 0, ranked.numbers.data(),
                                                   ranked.distinct.size())};
  }
  return std::nullopt;
}

/// It gives up at the first id that the sample lacks.
std::optional<GroupByResult> ByGuessing(const XTensor& ids, const XTensor& sample,
                                        int64_t expected) {
  const int bits = BitsFor(SlotsFor(expected, ids.size()));
  const std::optional<Hashed> hashed = InTable(sample, bits);
  if (!hashed) return std::nullopt;
  const Ranked ranked(*hashed, ids.dtype());
  const int64_t count = ids.size(), bags = ranked.distinct.size();
  const XTensor keys = EmptyKeys(count, bags, ids.device());
  std::atomic<bool> has_all = true;
  const auto find = [&]<class Key>(Key) {
    const FindIds<Key> body{IndicesIn(ids),
                            {hashed->table.data<int64_t>(), bits},
                            ranked.numbers.data(),
                            static_cast<Key*>(DataOf(keys))};
    ParallelRanges(count, 1, [&](int64_t begin, int64_t end) {
      if (has_all && !body(begin, end)) has_all = false;
    });
  };
  AreBytes(bags) ? find(uint8_t{}) : find(int32_t{});
  if (!has_all) return std::nullopt;
  return GroupByResult{ranked.distinct, WithCheckedKeys(keys, count, bags)};
}

std::optional<GroupByResult> ByParts(const XTensor& ids, const Span& span, const XTensor& sample) {
  NumberPartsKernel kernel{IndicesIn(ids), ids.size(), span.lowest, span.bits()};
  std::vector<int64_t> sampled(size_t{1} << kernel.part_bits());
  for (const int64_t id : sample.ToVector<int64_t>()) ++sampled[kernel.PartOf(id)];
  if (std::ranges::max(sampled) > sample.size() / IdPolicy::kCrowdedShare) return std::nullopt;
  const XTensor distinct = EmptyLike(ids), keys = Empty(ids.shape(), DataType::Int32, ids.device());
  kernel.keys = keys.data<int32_t>();
  kernel.distinct = IndicesIn(distinct);
  const int64_t bags = NumberOnCpu(kernel);
  return GroupByResult{View(distinct, {bags}), WithKeys(keys, bags)};
}

/// On the CPU.
XTensor SampleOf(const XTensor& ids, int64_t size) {
  const XTensor sample = Empty({size}, DataType::Int64, ids.device());
  LaunchLoop(ids.device(),
             Each<SampleIds>{size, {IndicesIn(ids), ids.size(), sample.data<int64_t>()}});
  return ids.device().is_cuda() ? CopyTo(sample, Device::Cpu()) : sample;
}

/// About how many distinct ids there are, from how often a sample repeats itself. It is too low if
/// many are rare, and then a table grows.
int64_t DistinctBehind(const XTensor& sample) {
  const int64_t size = sample.size();
  const std::optional<Hashed> hashed = InTable(sample, BitsFor(4 * size));
  const int64_t seen = hashed ? hashed->ids.size() : size;
  return 2 * seen < size ? seen : size * size / (2 * (size - seen) + 1);
}

}  // namespace

GroupByResult GroupIds(const XTensor& ids) {
  if (ids.size() <= (ids.device().is_cuda() ? IdPolicy::kSortedOnGpu : IdPolicy::kSorted))
    return BySorting(ids, SpanOf(ids));
  const XTensor sample =
      SampleOf(ids, IdPolicy::kSampleFactor * static_cast<int64_t>(std::sqrt(ids.size())));
  const auto most_places = static_cast<uint64_t>(IdPolicy::kPlacesPerId * ids.size());
  std::optional<Span> span;
  if (SpanOf(sample).width() < most_places) span = SpanOf(ids);
  if (span && span->width() < most_places) return ByMarking(ids, *span);
  const int64_t expected = DistinctBehind(sample);
  std::optional<GroupByResult> groups;
  const bool is_on_cpu = !ids.device().is_cuda();
  const int64_t draws = expected * IdPolicy::kDrawsPerId;
  if (is_on_cpu && std::min(expected, ids.size()) > IdPolicy::MostHashed(ThreadsHere())) {
    if (!span) span = SpanOf(ids);
    groups = ByParts(ids, *span, sample);
  } else if (is_on_cpu && draws <= ids.size() / IdPolicy::kDrawnShare) {
    groups = ByGuessing(ids, draws > sample.size() ? SampleOf(ids, draws) : sample, expected);
  }
  if (!groups) groups = ByHashing(ids, expected);
  return groups ? *groups : BySorting(ids, span ? *span : SpanOf(ids));
}

}  // namespace sheaf::detail

// A radix sort from the highest digit down. Each stretch takes its digit from its own range, so
// equal ids are done with at once. The first digit is dealt by all the threads. The numbering by
// parts sorts in the same way, but only the distinct ids.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "sheaf/core/group/kernels.h"
#include "sheaf/core/kernel/hash.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

constexpr int kMostDigitBits = 11;
constexpr size_t kLongestCompared = 24;
constexpr int64_t kIdsPerGroup = 1024;
constexpr int64_t kPrefetched = 8;  // Ids ahead, in a part: a cache line.

struct Entry {
  auto operator<=>(const Entry&) const = default;

  uint64_t id;
  int32_t position;
};

void SortStretch(std::span<Entry> entries, Entry* spare) {
  if (entries.size() <= kLongestCompared) return std::sort(entries.begin(), entries.end());
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (const Entry& entry : entries) {
    lowest = std::min(lowest, entry.id);
    highest = std::max(highest, entry.id);
  }
  if (lowest == highest) return;
  const int digit_bits = std::min(kMostDigitBits, BitsFor(std::ssize(entries)));
  const int shift = std::max(0, static_cast<int>(std::bit_width(highest - lowest)) - digit_bits);
  std::vector<int32_t> places(((highest - lowest) >> shift) + 1);
  for (const Entry& entry : entries) ++places[(entry.id - lowest) >> shift];
  int32_t begin = 0;
  for (int32_t& place : places) begin += std::exchange(place, begin);
  for (const Entry& entry : entries) spare[places[(entry.id - lowest) >> shift]++] = entry;
  std::copy_n(spare, entries.size(), entries.begin());
  begin = 0;
  for (const int32_t end : places) {
    if (shift > 0 && end - begin > 1) SortStretch(entries.subspan(begin, end - begin), spare);
    begin = end;
  }
}

/// Gives each of a part's ids its rank there. The distinct ones come to the front, in order, and
/// their number is returned.
int64_t NumberPart(std::span<uint64_t> ids, int32_t* ranks) {
  const auto size = static_cast<int64_t>(ids.size());
  if (size == 0) return 0;
  const int bits = BitsFor(2 * size);
  const uint64_t last = (uint64_t{1} << bits) - 1;
  // A slot has an id's place among the entries, which count from 1.
  std::vector<int32_t> slots(last + 1);
  const Scratch<Entry> entries(Device::Cpu(), 2 * size + 2);
  int32_t found = 0;
  for (int64_t i = 0; i < size; ++i) {
    const uint64_t id = ids[i];
    entries[0].id = id;  // So that one test stops at a free slot too.
    uint64_t slot = Hash(static_cast<int64_t>(id)) >> (64 - bits);
    while (entries[slots[slot]].id != id) slot = (slot + 1) & last;
    entries[found + 1] = {id, found + 1};
    const int32_t is_new = slots[slot] == 0 ? 1 : 0;
    found += is_new;
    ranks[i] = slots[slot] += found & -is_new;
  }
  SortStretch(std::span(&entries[1], found), &entries[found + 1]);
  for (int32_t rank = 0; rank < found; ++rank) {
    ids[rank] = entries[rank + 1].id;
    slots[entries[rank + 1].position] = rank;
  }
  for (int64_t i = 0; i < size; ++i) ranks[i] = slots[ranks[i]];
  return found;
}

}  // namespace

int64_t NumberOnCpu(const NumberPartsKernel& kernel) {
  const int64_t count = kernel.count, parts = int64_t{1} << kernel.part_bits();
  const int shift = kernel.bits - kernel.part_bits();
  const int64_t stretches = ThreadCount();
  // Where each stretch of the rows starts in each part.
  std::vector<std::vector<int64_t>> starts(stretches, std::vector<int64_t>(parts));
  const auto for_each_row = [&](const auto& shared_visit) {
    std::vector<std::vector<int64_t>> ends = starts;
    ParallelFor(stretches, count, [&](int64_t stretch) {
      const auto visit = shared_visit;  // Local copies cannot alias what it writes.
      const NumberPartsKernel own = kernel;
      const int by = shift;
      int64_t* const next = ends[stretch].data();
      for (int64_t i = count * stretch / stretches, end = count * (stretch + 1) / stretches;
           i < end; ++i) {
        const uint64_t id = Above(own.ids[i], own.lowest);
        visit(i, id, id >> by, next[id >> by]++);
      }
    });
    return ends;
  };
  starts = for_each_row([](auto... /*row*/) {});
  std::vector<int64_t> begins(parts + 1), firsts(parts + 1);
  for (int64_t part = 0, total = 0; part < parts; begins[++part] = total) {
    for (std::vector<int64_t>& own : starts) total += std::exchange(own[part], total);
  }

  const Scratch<uint64_t> dealt(Device::Cpu(), count + kPrefetched);
  const Scratch<int32_t> ranks(Device::Cpu(), count + 2 * kPrefetched);
  for_each_row([to = dealt.data()](int64_t /*row*/, uint64_t id, uint64_t /*part*/, int64_t place) {
    to[place] = id;
    __builtin_prefetch(to + place + kPrefetched, 1);
  });
  ParallelFor(parts, count, [&](int64_t part) {
    firsts[part] =
        NumberPart({&dealt[begins[part]], &dealt[begins[part + 1]]}, &ranks[begins[part]]);
  });
  std::exclusive_scan(firsts.begin(), firsts.end(), firsts.begin(), int64_t{0});
  ParallelFor(parts, count, [&](int64_t part) {
    for (int64_t k = firsts[part]; k < firsts[part + 1]; ++k)
      kernel.distinct.Set(
          k, static_cast<int64_t>(dealt[begins[part] + k - firsts[part]] + kernel.lowest));
  });
  for_each_row([keys = kernel.keys, from = ranks.data(), first = firsts.data()](
                   int64_t row, uint64_t /*id*/, uint64_t part, int64_t place) {
    keys[row] = static_cast<int32_t>(first[part] + from[place]);
    __builtin_prefetch(from + place + 2 * kPrefetched);
  });
  return firsts[parts];
}

void RunOnCpu(const SortIdsKernel& kernel) {
  const int64_t count = kernel.count;
  const int digit_bits =
      std::clamp(BitsFor(count / kIdsPerGroup), 1, std::min(kernel.bits, kMostDigitBits));
  const int64_t groups = int64_t{1} << digit_bits;
  ParallelRanges(count, 1, [&](int64_t begin, int64_t end) {
    const SortIdsKernel own = kernel;  // A local copy cannot alias what it writes.
    for (int64_t i = begin; i < end; ++i) {
      own.positions[i] =
          static_cast<int32_t>(Above(own.ids[i], own.lowest) >> (own.bits - digit_bits));
    }
  });
  std::vector<int64_t> offsets(groups + 1);
  const Scratch<int64_t> rows(Device::Cpu(), count);
  RunOnCpu(SplitKernel{{kernel.positions}, count, groups, offsets.data(), rows.data()});
  ParallelFor(groups, count, [&](int64_t group) {
    const SortIdsKernel own = kernel;
    const int64_t first = offsets[group];
    const int64_t size = offsets[group + 1] - first;
    const Scratch<Entry> entries(Device::Cpu(), 2 * size);
    for (int64_t i = 0; i < size; ++i) {
      const int64_t row = rows[first + i];
      entries[i] = {Above(own.ids[row], own.lowest), static_cast<int32_t>(row)};
    }
    SortStretch(std::span(entries.data(), size), entries.data() + size);
    for (int64_t i = 0; i < size; ++i) {
      own.sorted.Set(first + i, static_cast<int64_t>(entries[i].id));
      own.positions[first + i] = entries[i].position;
    }
  });
}

}  // namespace sheaf::detail

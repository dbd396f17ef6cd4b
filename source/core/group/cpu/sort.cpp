// A radix sort from the highest digit down. Each stretch takes its digit from its own range, so
// equal ids are done with at once. The first digit is dealt by all the threads.
#include <algorithm>
#include <span>
#include <vector>

#include "sheaf/core/group/kernels.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

constexpr int kMostDigitBits = 11;
constexpr size_t kLongestCompared = 24;
constexpr int64_t kIdsPerGroup = 1024;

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

}  // namespace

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

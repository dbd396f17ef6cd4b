// Each part of the keys is counted, the counts become the place where each part writes each key,
// and each part deals out its positions. The result does not depend on the number of parts.
// Writing to more places than the cache holds is slow, so many kinds of key are first dealt into
// *groups* by their high bits, and each group is then split on its own.
#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/policy.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

/// Writes each position, with its key's low bits below it, into its group. Returns where the groups
/// begin and the last one ends.
template <class Key, int kLowBits>
std::vector<int64_t> DealIntoGroups(const SplitKernel& kernel) {
  const auto* keys = static_cast<const Key*>(kernel.keys.data);
  const int64_t groups = CeilDiv(kernel.limit, int64_t{1} << kLowBits);
  // Padding keeps the parts off each other's cache lines.
  const int64_t stride = groups + 16;
  const int64_t parts = std::clamp<int64_t>(kernel.count / stride / 2, 1, ThreadCount());
  const int64_t part_size = CeilDiv(kernel.count, parts);
  const Scratch<int64_t> places(Device::Cpu(), parts * stride);
  const auto for_each_part = [&](const auto& body) {
    ParallelFor(parts, kernel.count, [&](int64_t part) {
      auto own = body;  // A copy, whose captures no store can change.
      own(&places[part * stride], part * part_size, std::min(kernel.count, (part + 1) * part_size));
    });
  };

  for_each_part([=](int64_t* counts, int64_t begin, int64_t end) {
    std::fill_n(counts, stride, 0);
    for (int64_t i = begin; i < end; ++i) ++counts[keys[i] >> kLowBits];
  });

  std::vector<int64_t> begins(groups + 1);
  int64_t total = 0;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t part = 0; part < parts; ++part) {
      total += std::exchange(places[part * stride + group], total);
    }
    begins[group + 1] = total;
  }

  for_each_part([=, members = kernel.positions](int64_t* next, int64_t begin, int64_t end) {
    // There are too many streams for the hardware to follow, so each one's next line is prefetched.
    constexpr int kLine = 8;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t key = keys[i];
      int64_t* const place = members + next[key >> kLowBits]++;
      *place = i << kLowBits | (key & ((1 << kLowBits) - 1));
      __builtin_prefetch(place + kLine, 1);
    }
  });
  return begins;
}

/// Orders the members [begin, end) by their low bits, which it takes off. `ends` gets the end of
/// each key's bag.
template <int kLowBits>
void SplitGroup(int64_t* members, int64_t begin, int64_t end, std::span<int64_t> ends) {
  constexpr int64_t kLow = (1 << kLowBits) - 1;
  const Scratch<int64_t> copy(Device::Cpu(), end - begin);
  const std::span items(copy.data(), end - begin);
  std::ranges::fill(ends, 0);
  for (const int64_t* from = members + begin; int64_t & item : items) {
    item = *from++;
    ++ends[item & kLow];
  }
  for (int64_t& place : ends) begin += std::exchange(place, begin);
  for (const int64_t item : items) members[ends[item & kLow]++] = item >> kLowBits;
}

template <int kLowBits>
void Split(const SplitKernel& kernel) {
  const std::vector<int64_t> begins = kernel.keys.are_bytes
                                          ? DealIntoGroups<uint8_t, kLowBits>(kernel)
                                          : DealIntoGroups<int32_t, kLowBits>(kernel);
  std::copy_n(begins.begin(), kLowBits == 0 ? kernel.limit + 1 : 1, kernel.offsets);
  if (kLowBits == 0) return;
  ParallelFor(std::ssize(begins) - 1, kernel.count + kernel.limit, [&](int64_t group) {
    const int64_t first = group << kLowBits;
    const int64_t kinds = std::min<int64_t>(1 << kLowBits, kernel.limit - first);
    SplitGroup<kLowBits>(kernel.positions, begins[group], begins[group + 1],
                         std::span(kernel.offsets + first + 1, kinds));
  });
}

}  // namespace

void RunOnCpu(const SplitKernel& kernel) {
  if (kernel.limit <= SegmentPolicy::kMostGroups) return Split<0>(kernel);
  kernel.limit <= SegmentPolicy::kMostGroups << 8 ? Split<8>(kernel) : Split<14>(kernel);
}

}  // namespace sheaf::detail

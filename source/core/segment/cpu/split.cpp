// Each part of the keys is counted, the counts become the place where each part writes each key,
// and each part deals out its positions. The result does not depend on the number of parts.
#include <algorithm>
#include <utility>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace {

/// Counters are as narrow as they can be, since millions of keys can each have one.
template <class Key, class Count>
void Split(const SplitKernel& kernel) {
  const auto* keys = static_cast<const Key*>(kernel.keys);
  const int64_t limit = kernel.limit;
  // A last counter takes the bad keys, and padding keeps the parts off each other's cache lines.
  const int64_t stride = limit + 16;
  const int64_t parts = std::clamp<int64_t>(kernel.count / stride / 2, 1, ThreadCount());
  const int64_t part_size = CeilDiv(kernel.count, parts);
  const Scratch<Count> places(Device::Cpu(), parts * stride);
  const auto for_each_part = [&](const auto& body) {
    ParallelFor(parts, kernel.count, [&](int64_t part) {
      body(&places[part * stride], part * part_size,
           std::min(kernel.count, (part + 1) * part_size));
    });
  };

  for_each_part([=](Count* counts, int64_t begin, int64_t end) {
    std::fill_n(counts, stride, 0);
    const uint64_t bad = limit;
    for (int64_t i = begin; i < end; ++i) ++counts[std::min<uint64_t>(int64_t{keys[i]}, bad)];
  });

  kernel.offsets.resize(limit + 1);
  int64_t total = 0;
  for (int64_t key = 0; key < limit; ++key) {
    for (int64_t part = 0; part < parts; ++part) {
      total += std::exchange(places[part * stride + key], total);
    }
    kernel.offsets[key + 1] = total;
  }
  if (total != kernel.count) return;

  for_each_part([&](Count* next, int64_t begin, int64_t end) {
    // Keys write too many streams for the hardware to follow, so a later key's place is prefetched.
    constexpr int64_t kAhead = 64;
    // With few keys, that place is in the cache already and the next line is what is needed.
    constexpr int kLine = 8;
    const bool few_keys = limit <= 4096;
    int64_t* const members = kernel.members;
    for (int64_t i = begin; i < end; ++i) {
      int64_t* const place = members + next[keys[i]]++;
      *place = i;
      few_keys ? __builtin_prefetch(place + kLine, 1)
               : __builtin_prefetch(members + next[keys[std::min(i + kAhead, end - 1)]], 1, 2);
    }
  });
}

}  // namespace

void RunOnCpu(const SplitKernel& kernel) {
  VisitAmong<int32_t, int64_t>(kernel.dtype, [&]<class Key>(Key) {
    std::in_range<uint32_t>(kernel.count) ? Split<Key, uint32_t>(kernel)
                                          : Split<Key, int64_t>(kernel);
  });
}

}  // namespace sheaf::detail

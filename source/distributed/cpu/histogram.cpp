#include <atomic>
#include <vector>

#include "sheaf/distributed/select.h"

namespace sheaf::detail {
namespace {

constexpr int64_t kTaskElements = 1 << 16;

/// A slice that other tasks have parts of is counted apart, and then added.
template <class Key>
void CountPart(const HistogramKernel& kernel, const KeySlice<Key>& slice, int side, int64_t begin,
               int64_t end) {
  uint64_t* const shared = kernel.round.BinsOf(slice.cell, side);
  std::vector<uint64_t> apart(end - begin < slice.length ? size_t{1} << kernel.round.bits : 0);
  uint64_t* const bins = apart.empty() ? shared : apart.data();
  slice.ByMask([&, own = kernel](const KeySlice<Key> keys) {
    own.Count(keys, side, begin, end,
              [bins](uint64_t digit, uint64_t mass) { bins[digit] += mass; });
  });
  for (size_t digit = 0; digit < apart.size(); ++digit) {
    if (apart[digit] != 0) std::atomic_ref(shared[digit]) += apart[digit];
  }
}

}  // namespace

void RunOnCpu(const HistogramKernel& kernel) {
  const int64_t size = kernel.slices.layout.rows * kernel.slices.layout.inner;
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    ParallelFor(CeilDiv(size, kTaskElements), size, [&](int64_t task) {
      kernel.ForEachPart<Key>(task * kTaskElements, Least(size, (task + 1) * kTaskElements),
                              [&](const auto&... part) { CountPart(kernel, part...); });
    });
  });
}

}  // namespace sheaf::detail

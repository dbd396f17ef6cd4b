#include "sheaf/core/order/cpu/gather.h"

#include <algorithm>

#include "sheaf/core/order/cpu/policy.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

XTensor GatherColumn(const XTensor& x, const Layout& layout) {
  XTensor out = Empty({layout.rows}, x.dtype(), x.device());
  // The members of a few long bags interleave. So a task takes the same share of each, and reads
  // each cache line once.
  const bool interleave = layout.bags <= OrderPolicy::kInterleavedBags;
  const int64_t tasks = CeilDiv(layout.rows, OrderPolicy::kGatheredRows);
  VisitWidth(SizeOf(x.dtype()), [&]<class T>(T) {
    const auto* const from = static_cast<const T*>(DataOf(x));
    auto* const to = static_cast<T*>(DataOf(out));
    const auto copy = [=, members = layout.members](int64_t task, int64_t begin, int64_t end) {
      const int64_t share = CeilDiv(end - begin, tasks);
      for (int64_t m = begin + task * share; m < std::min(end, begin + (task + 1) * share); ++m)
        to[m] = from[members[m]];
    };
    ParallelFor(tasks, layout.rows, [&](int64_t task) {
      if (!interleave) return copy(task, 0, layout.rows);
      for (int64_t bag = 0; bag < layout.bags; ++bag)
        copy(task, layout.Begin(bag), layout.Begin(bag + 1));
    });
  });
  return out;
}

}  // namespace sheaf::detail

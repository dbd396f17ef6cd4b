#pragma once

#include <algorithm>
#include <vector>

#include "sheaf/core/attention/kernels.h"
#include "sheaf/core/attention/policy.h"

namespace sheaf::detail {

/// Whole bags, or of one bag every so many blocks from `part` on: of its queries in the forward
/// pass, and of its keys in the backward one. Each head goes apart.
struct AttentionTask {
  int64_t bag, bag_end;
  int64_t part = 0, parts = 1;
  int64_t spare_row =
      0;  ///< Where a part after the first keeps its share of the queries' gradient.
};

/// They depend on the shapes and the bags alone.
struct AttentionTasks {
  explicit AttentionTasks(const AttentionKernel& kernel) {
    using Policy = AttentionPolicy;
    const auto length = [](const Layout& bags, int64_t bag) {
      return bags.Begin(bag + 1) - bags.Begin(bag);
    };
    const auto work_of = [&](int64_t bag) {
      return (length(kernel.query_bags, bag) + 1) * (length(kernel.key_bags, bag) + 1);
    };
    const int64_t bags = kernel.query_bags.bags;
    for (int64_t bag = 0; bag < bags; ++bag) work += work_of(bag);
    const int64_t share = std::max(Policy::kTaskWork, work / CeilDiv(Policy::kTasks, kernel.heads));
    for (int64_t bag = 0, packed = Policy::kTaskWork; bag < bags; packed += work_of(bag++)) {
      if (packed + work_of(bag) <= Policy::kTaskWork) {
        ++list.back().bag_end;
        continue;
      }
      packed = 0;
      const int64_t blocks = kernel.grad
                                 ? CeilDiv(length(kernel.key_bags, bag), Policy::kKeys)
                                 : CeilDiv(length(kernel.query_bags, bag), Policy::kQueries);
      const int64_t parts = std::max<int64_t>(1, std::min(blocks, CeilDiv(work_of(bag), share)));
      for (int64_t part = 0; part < parts; ++part) {
        list.push_back({bag, bag + 1, part, parts, spare_rows});
        if (part > 0 && kernel.grad) spare_rows += length(kernel.query_bags, bag);
      }
    }
  }

  std::vector<AttentionTask> list;
  int64_t work = 0;
  int64_t spare_rows = 0;
};

}  // namespace sheaf::detail

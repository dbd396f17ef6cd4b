#include "sheaf/core/index/range.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

void CheckRange(const char* operation, const char* role, const XTensor& integers, int64_t limit) {
  if (integers.size() == 0) return;
  const Sliced all{integers, {}, OneSlice(integers.shape())};
  const auto read = [](const Folded& extreme) {
    return Converted(CopyTo(extreme.values, Device::Cpu()), DataType::Int64).Item<int64_t>();
  };
  // Both are queued before the first wait.
  const Folded least = FoldSlices(all, Fold::Extreme, {.smallest = true});
  const Folded most = FoldSlices(all, Fold::Extreme);
  if (read(least) < 0 || read(most) >= limit) RefuseRange(operation, role, integers, limit);
}

}  // namespace sheaf::detail

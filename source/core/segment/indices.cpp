#include "sheaf/core/segment/indices.h"

#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/fail.h"

namespace sheaf::detail {

void CheckRange(const char* operation, const char* role, const XTensor& integers, int64_t limit) {
  if (integers.size() == 0) return;
  const auto read = [](const XTensor& x) {
    return Cast(To(x, Device::Cpu()), DataType::Int64).Item<int64_t>();
  };
  // Both are queued before the first wait.
  const XTensor least = ReduceMin(integers);
  const XTensor most = ReduceMax(integers);
  const bool negative = read(least) < 0;
  if (!negative && read(most) < limit) return;
  Fail(operation, role, " ", read(negative ? least : most), " at position ",
       read(negative ? ArgMin(integers) : ArgMax(integers)), " is not in [0, ", limit, ")");
}

}  // namespace sheaf::detail

#include <algorithm>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

void detail::RefuseRange(const char* operation, const char* role, const XTensor& integers,
                         int64_t limit) {
  const std::vector<int64_t> values = Converted(integers, DataType::Int64).ToVector<int64_t>();
  auto worst = std::ranges::min_element(values);
  if (*worst >= 0) worst = std::ranges::max_element(values);
  Fail(operation, role, " ", *worst, " at position ", worst - values.begin(), " is not in [0, ",
       limit, ")");
}

Segments KeySplit(const XTensor& keys, int64_t limit) {
  CheckInteger("KeySplit", "keys", keys);
  if (keys.order() != 1) Fail("KeySplit", "keys must be a vector, not of shape ", keys.shape());
  if (limit < 1 || limit > Bags::kMostBags) {
    Fail("KeySplit", "the limit ", limit, " is not between 1 and ", Bags::kMostBags);
  }
  const XTensor members = Empty(keys.shape(), DataType::Int64, keys.device());
  std::vector<int64_t> offsets(keys.size() > 0 ? 0 : limit + 1);
  if (keys.size() > 0) {
    Launch(keys.device(), SplitKernel{DataOf(keys), keys.dtype(), keys.size(), limit,
                                      members.data<int64_t>(), offsets});
  }
  if (offsets.back() != keys.size()) RefuseRange("KeySplit", "key", keys, limit);
  return Bags::Make(std::move(offsets), keys.size(), members);
}

}  // namespace sheaf

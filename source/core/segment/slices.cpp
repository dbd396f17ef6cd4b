#include "sheaf/core/segment/slices.h"

#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

Segments SplitSlices(const XTensor& keys, int64_t limit) {
  constexpr const char* kName = "KeySplit";
  CheckInteger(kName, "keys", keys);
  const int64_t slices = keys.dim(0) * keys.dim(2);
  const int64_t rows = keys.size();
  if (limit < 0) Fail(kName, "the limit ", limit, " is negative");
  if (slices > 0 && limit > Bags::kMostBags / slices)
    Fail(kName, slices, " slices of ", limit, " bags are more than ", Bags::kMostBags, " bags");
  return Bags::Make(
      {slices * limit, rows, rows, rows, {}, CheckedSliceKeys(kName, "key", keys, limit)});
}

}  // namespace sheaf::detail

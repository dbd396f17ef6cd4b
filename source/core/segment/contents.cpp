#include "sheaf/core/segment/contents.h"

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
  if (limit == 0 || slices == 0)
    return Segments::FromLengths(CheckedIndices(kName, "key", View(keys, {rows}), limit), 0);
  if (limit > Bags::kMostBags / slices)
    Fail(kName, slices, " slices of ", limit, " bags are more than ", Bags::kMostBags, " bags");
  return Bags::Make(
      {slices * limit, rows, rows, rows, {}, CheckedSliceKeys(kName, "key", keys, limit)});
}

BagContents ContentsOf(const Segments& bags) {
  const Bags::Given& given = Bags::Of(bags)->given();
  const bool has_bytes = given.keys.defined() && AreBytes(given.bags);
  return {given.sources, given.offsets, given.keys,
          has_bytes ? std::optional(given.edges) : std::nullopt};
}

std::pair<XTensor, Segments> MembersOf(const Segments& bags, Device device) {
  return {Bags::Of(bags)->MembersOn(device), Bags::Of(bags)->OfMembers(device)};
}

}  // namespace sheaf::detail

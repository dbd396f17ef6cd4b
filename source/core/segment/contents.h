// Bags from and to plain tensors, for code that knows nothing of kernels.
#pragma once

#include <optional>
#include <utility>

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// KeySplit for keys of shape `[outer, length, inner]`, seen as a vector. Each slice has `limit`
/// bags of its own, which may be none, and they are in the order of `[outer, limit, inner]`.
Segments SplitSlices(const XTensor& keys, int64_t limit);

/// The checked copy that bags keep of what they were given, which must not be changed.
struct BagContents {
  XTensor sources;  ///< Of edges or lists.
  XTensor offsets;  ///< Or else
  XTensor keys;     ///< in Int32,
  /// unless the memory holds so many keys of one byte each.
  std::optional<int64_t> bytes;
};

BagContents ContentsOf(const Segments& bags);

/// For edges or lists: each member's row, and the same bags of rows that are those members.
std::pair<XTensor, Segments> MembersOf(const Segments& bags, Device device);

}  // namespace sheaf::detail

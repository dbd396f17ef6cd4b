#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// KeySplit for keys of shape `[outer, length, inner]`, seen as a vector. Each slice has `limit`
/// bags of its own, which may be none, and they are in the order of `[outer, limit, inner]`.
Segments SplitSlices(const XTensor& keys, int64_t limit);

}  // namespace sheaf::detail

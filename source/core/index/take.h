#pragma once

#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// The elements that the Int64 `indices` name in their slices, no two the same, with the link that
/// sends their gradients back to them. If bags overlap, that needs one index for each slice.
XTensor Take(const char* name, const Sliced& in, const XTensor& indices, Number padding = {});

}  // namespace sheaf::detail

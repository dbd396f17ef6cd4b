#pragma once

#include "sheaf/core/reduce/slicing.h"

namespace sheaf::detail {

/// The elements that the Int64 `indices` name in their slices, no two the same, with the link that
/// sends their gradients back to them.
XTensor Pick(const char* name, const Sliced& in, const XTensor& indices, Number padding = {});

}  // namespace sheaf::detail

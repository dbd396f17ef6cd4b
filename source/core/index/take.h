#pragma once

#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// The elements that the Int64 `indices` name in their slices.
XTensor ElementsAt(const XTensor& x, const Slicing& slicing, const XTensor& indices,
                   Number padding = {});

/// The same, with the link that sends their gradients back to them. No two may be the same, and if
/// bags overlap there must be one for each slice.
XTensor Take(const char* name, const Sliced& in, const XTensor& indices, Number padding = {});

}  // namespace sheaf::detail

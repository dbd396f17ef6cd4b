// The elements that a reduction leaves out. Nothing here records a link.
#pragma once

#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// A Sliced's Omission, and the memory that it reads.
struct HeldOmission : Omission {
  explicit HeldOmission(const Sliced& sliced);

  XTensor owner;  ///< The mask, copied out to the input's shape if strides cannot describe it.
};

/// How many elements each slice keeps, in Int64; undefined if nothing is left out.
XTensor CountKept(const Sliced& sliced);

/// The same in new memory, whether any is left out or not.
XTensor CountElements(const Sliced& sliced);

/// Writes the floats `x` to `out`, which may be `x`, with `fill` wherever `mask` is false or
/// `numbers` has a NaN. The mask broadcasts, and either may be undefined.
XTensor BlankInto(const XTensor& out, const XTensor& x, const XTensor& mask, const XTensor& numbers,
                  double fill = 0);

}  // namespace sheaf::detail

#pragma once

#include "sheaf/tensor/record.h"

namespace sheaf::detail {

/// Gather, for Int64 indices that are known to be good and that nothing will change.
XTensor GatherRows(const XTensor& x, const XTensor& rows);

/// The gradient of an input, seen in the shape `table`, from that of its `rows`. If those
/// `are_padded`, some may be -1.
XTensor SumIntoRows(const Step& step, const Shape& table, const XTensor& rows, bool are_padded);

/// For indices in [0, limit) along dimension 1, the row-major position of the first that is equal
/// to each in its slice, in Int32. It checks them, and its time does not depend on `limit`.
XTensor FirstsAlong(const char* operation, const XTensor& indices, int64_t limit);

/// Writes `fill` over the rows of `taken` for which `rows` has -1.
void FillPadding(const XTensor& taken, const XTensor& rows, const Number& fill);

}  // namespace sheaf::detail

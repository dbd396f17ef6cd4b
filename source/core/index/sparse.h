// Changing rows of a table in place, and *sparse* gradients, which hold only some rows of theirs.
// Nothing here records a link.
#pragma once

#include "sheaf/tensor/state.h"

namespace sheaf::detail {

/// Overwrites the `rows` of `table`, which are good and distinct, or else -1.
void PutRows(const XTensor& table, const XTensor& rows, const XTensor& values);

/// Puts -1 in place of each of the `rows` of a table that comes again later.
void KeepLastRows(const XTensor& rows, int64_t table_rows);

/// Adds to the `rows` of `table`, which may repeat or be -1, in time that does not depend on its
/// size. Both tensors are seen as matrices.
void AddRows(const XTensor& table, int64_t table_rows, const XTensor& rows, const XTensor& values);

inline bool IsSparse(const XTensor& grad) {
  return grad.defined() && TensorState::Of(grad).sparse_rows.defined();
}

/// `values` as the gradient of these ascending `rows`, or if those are undefined of all.
XTensor WithSparseRows(const XTensor& values, const XTensor& rows);

/// A gradient with all the rows of `shape`; itself unless it is sparse.
XTensor Densified(const XTensor& grad, const Shape& shape);

/// The sum of two gradients of which one at least is sparse. It is sparse if both are.
XTensor AddSparse(const XTensor& a, const XTensor& b);

}  // namespace sheaf::detail

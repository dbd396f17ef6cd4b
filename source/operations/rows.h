// Using the rows of the table.
#pragma once

#include "sheaf/operations/evaluate.h"

namespace sheaf::operations {

/// The row that ReduceSegmented takes.
const Operation& OperationFor(Reduction reduction);

/// The invocation's options and tensors, as a reduction takes them.
ReduceOptions ReduceOptionsOf(const Invocation& invocation, const Tensors& tensors);

/// The bags of an invocation that needs them.
const Segments& BagsOf(const Invocation& invocation);

/// The `stash` of a row whose gradient reads only its own values.
inline void OwnValues(const Sketch& /*sketch*/, Stashing& stash) { stash.reads_values = true; }

/// Runs the operation on a tensor for each of its places, in types that it takes.
Tensors RunRow(const Invocation& invocation, const Tensors& tensors);

}  // namespace sheaf::operations

// A scatter that changes its target, and visits only the places that it names.
#pragma once

#include "sheaf/core/reduce/reduce.h"

namespace sheaf::operations {

/// Replaces each place of `target` along `dim` with the Sum, Max or Min of itself and the elements
/// of `x` that `keys` sends there. The keys are a vector, or have the leading dimensions of `x`
/// with `dim` among them. A sum is rounded once, and a bad key changes nothing. It takes numbers on
/// the CPU, and records no link.
void ScatterInPlace(const XTensor& target, const XTensor& x, const XTensor& keys, int dim,
                    Reduction reduction);

}  // namespace sheaf::operations

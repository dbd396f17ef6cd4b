// Folds of narrow rows by unsorted keys. They read the rows in order and never split the keys,
// since gathering a few bytes at a time would waste most of each cache line.
#pragma once

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/fold/route.h"
#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// What to tell ChooseRoute of a fold.
Sought SoughtBy(const FoldKernel& kernel, const Slicing& slicing);

/// Runs `kernel`, which needs no layout, and whose route is Keys.
void FoldByKeys(const Sliced& sliced, const FoldKernel& kernel);

/// The bags' lengths, without a split. The Slicing's bags keep them.
XTensor CountKeys(const Slicing& slicing, DataType dtype);

}  // namespace sheaf::detail

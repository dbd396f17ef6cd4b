// Folds of narrow rows by unsorted keys. They read the rows in order and never split the keys,
// since gathering a few bytes at a time would waste most of each cache line.
#pragma once

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/fold/slicing.h"

namespace sheaf::detail {

/// It depends on shapes alone, and not on whether the keys have been split for something else.
bool GoesByKeys(const Slicing& slicing, DataType dtype);

/// Runs `kernel`, which needs no layout, if it is one that goes by keys.
bool FoldByKeys(const Sliced& sliced, const FoldKernel& kernel);

/// The bags' lengths, in Float32. The Slicing's bags keep them.
XTensor CountKeys(const Slicing& slicing);

}  // namespace sheaf::detail

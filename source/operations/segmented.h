#pragma once

#include "sheaf/core/reduce/reduce.h"

namespace sheaf {

/// A reduction over bags that is chosen at run time; of the mode, only the values.
XTensor ReduceSegmented(const XTensor& x, const Segments& bags, Reduction reduction,
                        const ReduceOptions& options = {});

}  // namespace sheaf

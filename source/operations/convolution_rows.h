// Whole convolutions of PyTorch Geometric, with their linear maps. Each is one call each way, for
// eager code, where a call of PyTorch's costs more than a small graph's kernels.
#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

std::vector<Operation> ConvolutionRows();

}  // namespace sheaf::operations

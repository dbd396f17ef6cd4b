#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// The rows of the table for torch_scatter's functions.
std::vector<Operation> ScatterRows();

}  // namespace sheaf::operations

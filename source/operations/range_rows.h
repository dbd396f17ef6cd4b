#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// The rows that make ranges and windows.
std::vector<Operation> RangeRows();

}  // namespace sheaf::operations

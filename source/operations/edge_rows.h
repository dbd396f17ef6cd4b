#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// The rows of the table for the operations of core/edges.
std::vector<Operation> EdgeRows();

}  // namespace sheaf::operations

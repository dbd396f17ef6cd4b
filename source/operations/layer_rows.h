#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// The rows of the table for attention pooling, normalisation and matrices for bags.
std::vector<Operation> LayerRows();

}  // namespace sheaf::operations

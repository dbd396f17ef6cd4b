#pragma once

#include "sheaf/operations/operation.h"

namespace sheaf::operations {

/// The rows of the table for counts and ranks.
std::vector<Operation> RankRows();

}  // namespace sheaf::operations

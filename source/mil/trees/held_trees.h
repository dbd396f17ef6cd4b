// Documents that the caller holds.
#pragma once

#include "sheaf/mil/data/in_memory.h"

namespace sheaf::mil {

/// HeldRows::add_trees, with a copy of the documents as they are now.
AddTrees TreesOfDocuments(const Documents& documents, const DatasetOptions& options);

}  // namespace sheaf::mil

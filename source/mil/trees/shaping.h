// Mends the shape of documents before their fields are looked at.
#pragma once

#include "sheaf/mil/trees/branch.h"
#include "sheaf/mil/trees/options.h"

namespace sheaf::mil {

/// A value or a record where other documents have a list becomes a list of one, and a list that
/// never has two rows becomes a record. Lists of numbers that all have one length become a field
/// for each place. A model's schema, if there is one, decides all this, and the letter case of
/// names.
void Reshape(Branch& root, const TreeOptions& options, const Place& place);

}  // namespace sheaf::mil

// Mends the shape of documents before their fields are looked at.
#pragma once

#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

/// A value or a record where other documents have a list becomes a list of one. Lists of numbers
/// that all have one length become a field for each place. A model's `expected` schema, unless that
/// is null, decides both, and the letter case of names.
void Reshape(Branch& root, const TreeSchema* expected);

}  // namespace sheaf::mil

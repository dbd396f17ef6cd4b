// From nested data as it was given to a cohort's trees.
#pragma once

#include "sheaf/mil/trees/branch.h"
#include "sheaf/mil/trees/options.h"

namespace sheaf::mil {

/// Gives each bag the tree of the sample at its Bag::position, in a model's schema or else in one
/// that is inferred. Bags that have a matrix get none if no field is a feature.
void Plant(Branch root, Cohort& data, const TreeOptions& options, Notices& notices);

}  // namespace sheaf::mil

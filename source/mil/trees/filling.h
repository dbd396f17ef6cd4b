// Puts what was given into the shape of a schema.
#pragma once

#include "sheaf/mil/trees/dating.h"

namespace sheaf::mil {

/// What the schema has and the data lacks is missing, or an empty list. The cells are used up.
Forest FillForest(Branch& root, const TreeSchema& schema, const SampleDates& dates,
                  const FeatureOptions& options, const Place& place, Notices& notices);

}  // namespace sheaf::mil

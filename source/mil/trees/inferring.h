// Which fields are features, and of what kinds.
#pragma once

#include "sheaf/mil/trees/dating.h"

namespace sheaf::mil {

/// The samples are the cohort's bags. Keys, ids and the labels of rows are left out.
TreeSchema InferSchema(Branch& root, const SampleDates& dates, const Cohort& data,
                       const TreeOptions& options, Notices& notices);

}  // namespace sheaf::mil

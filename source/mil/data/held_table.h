// Makes a table of rows in memory, as a reader does of a file's.
#pragma once

#include "sheaf/mil/data/in_memory.h"

namespace sheaf::mil {

/// Gives `data` its table and its schema. It has its bags, and its first columns are those of
/// `rows`, of which it has chosen the features.
void FillTable(const HeldRows& rows, const FeatureOptions& options, Cohort& data, Notices& notices);

}  // namespace sheaf::mil

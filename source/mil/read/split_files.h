// Splits in files of their own, in CLAM's layouts: a column of ids for each part, or a row of
// Booleans for each id.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// The file itself, or a folder's tables in the order of their numbers.
std::vector<std::string> SplitFilesIn(const std::string& path);

/// Gives the bags their parts in each split of `options.splits`.
void ReadSplits(const ReadOptions& options, Cohort& data, Notices& notices);

}  // namespace sheaf::mil

// Splits in files of their own, in CLAM's layouts: a column of ids for each part, or a row of
// Booleans for each id.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// The file itself, or a folder's tables in the order of their numbers.
std::vector<std::string> SplitFilesIn(const std::string& path);

/// Gives the bags their parts in each split of `options.splits`.
void ReadSplits(const ReadOptions& options, Dataset& data, Notices& notices);

}  // namespace mil

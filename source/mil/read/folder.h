// A folder with one file for each bag.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/listing.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// The paths of the files that may be bags, in the folder and below it; none if it cannot be read.
std::vector<std::string> BagFilesIn(const std::string& folder);

/// Finds the files of the bags in `data`, by their names. With no bags there, every file is one.
/// Then they are surveyed.
void ReadFolder(const std::string& folder, Cohort& data, const ReadOptions& options,
                Notices& notices);

}  // namespace sheaf::mil

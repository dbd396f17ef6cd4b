// A folder with one file for each bag.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

/// The paths of the folder's bag files, in order; none if it cannot be read.
std::vector<std::string> BagFilesIn(const std::string& folder);

/// Finds the file of each bag in `labels`, by its name with or without the extension of a slide or
/// a bag file. With no bags there, every file is one. Each is read once, to check it.
Dataset ReadFolder(const std::string& folder, Dataset labels, std::ostream& notes);

}  // namespace mil

// A folder with one file for each bag.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// The paths of the folder's bag files, in order; none if it cannot be read.
std::vector<std::string> BagFilesIn(const std::string& folder);

/// The names without folder and extension that a name such as `slides/a.svs` may stand for.
std::vector<std::string> StemsOf(const std::string& name);

/// Finds the files of the bags in `data`, by their names or those stems. With no bags there, every
/// file is one. Then they are surveyed.
void ReadFolder(const std::string& folder, Dataset& data, const ReadOptions& options,
                Notices& notices);

}  // namespace mil

// A folder with one file for each bag.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

/// Finds the file of each bag in `labels`, by its name with or without the extension. With no bags
/// there, every file is one. Each is read once, to check and summarise it.
Dataset ReadFolder(const std::string& folder, Dataset labels, std::ostream& notes);

}  // namespace mil

// Reads bags from whichever format a path holds.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

/// `path`, or standard input for `-`, is delimited text, an ARFF file, a table of labels for
/// `options.bags`, or, where no labels are needed, a folder. Whatever is passed over or assumed is
/// said in `notes`.
Dataset ReadDataset(const std::string& path, const ReadOptions& options, std::ostream& notes);

}  // namespace mil

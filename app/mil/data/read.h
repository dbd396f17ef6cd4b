// Reads bags from whichever format a path holds.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// `path`, or standard input for `-`, is delimited text, an ARFF file, a table of labels for
/// `asked.bags`, or, where no labels are needed, a folder. Whatever is passed over or assumed is
/// said in `notices`.
Dataset ReadDataset(const std::string& path, const ReadOptions& asked, Notices& notices);

}  // namespace mil

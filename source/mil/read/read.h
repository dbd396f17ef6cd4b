// Reads bags from whichever format a path holds.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// `path`, or standard input for `-`, is delimited text, JSON, an ARFF file, a table of labels for
/// `asked.bags`, or, where no labels are needed, a folder. Whatever is passed over or assumed is
/// said in `notices`.
Cohort ReadCohort(const std::string& path, const ReadOptions& asked, Notices& notices);

}  // namespace sheaf::mil

// Finds the columns that would make a score mislead: splits, subjects, outcomes and ids.
#pragma once

#include "mil/data/facts.h"

namespace mil {

/// Gives the bags of a table the splits and groups that are among its `facts`. Returns the columns
/// that should be no features, among which are the `row_ids`.
std::set<int> ScreenColumns(Dataset& data, const std::vector<Fact>& facts,
                            const std::vector<int>& row_ids, const ReadOptions& options,
                            Notices& notices);

/// Refuses files of bags in which a feature is a copy of a label or numbers the bags, since it
/// cannot be left out there.
void ScreenFiles(const Dataset& data, const ReadOptions& options);

}  // namespace mil

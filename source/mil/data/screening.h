// Finds the columns that would make a score mislead: splits, subjects, outcomes and ids.
#pragma once

#include "sheaf/mil/data/features.h"

namespace sheaf::mil {

/// Gives the bags of a table the splits and groups that are among the `facts` of its spare columns,
/// or among its `features` if it has any. Returns the columns that should be no features, and
/// takes them from Columns::fields.
std::set<int> ScreenColumns(Cohort& data, std::vector<Fact> facts, const Features* features,
                            const FeatureOptions& options, Notices& notices);

/// Refuses the matrices at `place` if a feature is a copy of a label or numbers the bags, since it
/// cannot be left out there.
void ScreenFiles(const Cohort& data, const Ranks& team, const FeatureOptions& options,
                 const Place& place);

}  // namespace sheaf::mil

// Columns that hold a split or folds, though no setting names them.
#pragma once

#include "sheaf/mil/data/facts.h"

namespace sheaf::mil {

/// Those of `facts` that hold a split or folds, by their columns. Unless `options` give their own
/// or want none, the bags get them, and one that cannot be understood is refused.
std::set<int> FindSplits(Cohort& data, const std::vector<Fact>& facts,
                         const FeatureOptions& options, Notices& notices);

}  // namespace sheaf::mil

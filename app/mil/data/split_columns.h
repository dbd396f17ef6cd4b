// Columns that hold a split or folds, though no setting names them.
#pragma once

#include "mil/data/facts.h"

namespace mil {

/// Those of `facts` that hold a split or folds, by their columns. Unless `options` give their own
/// or want none, the bags get them, and one that cannot be understood is refused.
std::set<int> FindSplits(Dataset& data, const std::vector<Fact>& facts, const ReadOptions& options,
                         Notices& notices);

}  // namespace mil

// What in a file could make a score mislead.
#pragma once

#include "mil/data/task.h"

namespace mil {

/// The data's own doubts, features that look like an id or like a copy of the label, and columns
/// that look like groups, a split or events.
std::vector<std::string> Warnings(const Problem& problem);

/// A warning for each column that is named as a split is, unless there are folds or splits.
std::vector<std::string> SplitWarnings(const Dataset& data);

/// Advice to pass --balance, if a class has under a third of an even share of the bags.
std::optional<std::string> RareClassNote(const Problem& problem);

}  // namespace mil

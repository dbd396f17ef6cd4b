// Which bags must stay on one side of every fold and split.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Makes one group of the bags that share a key, and of all the groups that they are in. An empty
/// key is none. A bag that has no group yet takes its key for the group's name.
void JoinGroups(Cohort& data, const std::function<std::string(int64_t bag)>& key_of);

/// Makes one of groups, or of folds, whose names differ only in spelling.
void JoinSpellings(Cohort& data, Notices& notices);

/// Puts bags with the same rows in one group, unless there is so little in them that this happens
/// by chance; and so too bags whose names differ only in spelling.
void JoinCopies(Cohort& data, const FeatureOptions& options, Notices& notices);

}  // namespace sheaf::mil

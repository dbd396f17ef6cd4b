// Each rank may see its own copy of a folder of bags, as on a disk of its machine.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// Refuses ranks that have not found the same files for the same bags.
void RequireSameNames(const Cohort& data, const Ranks& ranks);

/// Once the files are surveyed, refuses the first whose copies hold different values. A file that
/// all the ranks share is not read again, and each other copy is read by one rank.
void RequireSameCopies(const Cohort& data, const Ranks& ranks);

}  // namespace sheaf::mil

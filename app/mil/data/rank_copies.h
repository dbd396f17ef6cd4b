// Each rank may see its own copy of a folder of bags, as on a disk of its machine.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// Refuses ranks that have not found the same files for the same bags.
void RequireSameNames(const Dataset& data, const Ranks& ranks);

/// Once the files are surveyed, refuses the first whose copies hold different values. A file that
/// all the ranks share is not read again, and each other copy is read by one rank.
void RequireSameCopies(const Dataset& data, const Ranks& ranks);

}  // namespace mil

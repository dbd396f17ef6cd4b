// Which aggregates a tree gets.
#pragma once

#include "sheaf/mil/nested/aggregates.h"

namespace sheaf::mil {

/// A field with more categories has no column for each. Its words are counted as a text's are.
inline constexpr int64_t kMostCategories = 64;

/// Those of the samples' own fields, and with `lists` those of every list.
std::vector<Block> BlocksFor(const TreeSchema& schema, const Coding& coding, bool lists);

}  // namespace sheaf::mil

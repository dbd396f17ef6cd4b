// Which column is which in a table without a header.
#pragma once

#include "mil/data/error.h"
#include "mil/data/heading.h"

namespace mil {

/// The usual layout that agrees with the roles that flags have `given`, and whose features are
/// among the columns that they have not `taken`. A trained model adds its own layout and those
/// without labels; the rows then decide, and a tie is refused. Nothing, if the flags rule out them
/// all.
std::optional<Columns> ChooseLayout(const Heading& heading, const ReadOptions& options,
                                    const Columns& given, const std::vector<bool>& taken,
                                    const Place& place);

}  // namespace mil

// Which column is which in a table without a header.
#pragma once

#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/heading.h"

namespace sheaf::mil {

/// The usual layout that agrees with the roles that flags have `given`, and whose features are
/// among the columns that they have not `taken`. A trained model adds its own layout and those
/// without labels; the rows then decide, and a tie is refused. Nothing, if the flags rule out them
/// all.
std::optional<Columns> ChooseLayout(const Heading& heading, const ReadOptions& options,
                                    const Columns& given, const std::vector<bool>& taken,
                                    const Place& place);

}  // namespace sheaf::mil

// Which column is the bag, which the label, and which are features.
#pragma once

#include <ostream>

#include "mil/data/error.h"
#include "mil/data/heading.h"

namespace mil {

/// Whether a field is the name of a column that the options give or that is known by its name.
bool IsColumnName(std::string_view field, const ReadOptions& options);

/// Settles the columns from the options, or else from the header's names or the usual layouts.
/// `declared` are the roles that a format itself gives.
Columns ChooseColumns(const Heading& heading, const ReadOptions& options, const Place& place,
                      std::ostream& notes, const std::optional<Columns>& declared = {});

/// A column for a message, such as `column 3 ("mass")`.
std::string ColumnName(const Columns& columns, int column);

}  // namespace mil

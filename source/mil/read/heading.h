// Where a table's titles and header end, and its data begins.
#pragma once

#include <ostream>
#include <span>

#include "sheaf/mil/read/options.h"
#include "sheaf/mil/read/table.h"

namespace sheaf::mil {

struct Heading {
  int width = 0;  ///< Without the empty columns that spreadsheets leave at the end.
  std::vector<std::string> names;  ///< Empty without a header.
  bool has_row_names = false;      ///< Whether the first column is pandas' index or R's row names.
  bool has_trees = false;          ///< Whether there may be features in no column.
  int64_t line = 0;                ///< The header's, or else the first row's.
  std::span<const Sample> rows;    ///< The table's samples that are data; never empty.
};

/// Each title that is passed over is named in `notices`.
Heading FindHeading(const Table& table, const ReadOptions& options, Notices& notices);

}  // namespace sheaf::mil

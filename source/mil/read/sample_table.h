// The samples of nested data as a table, whose labels, groups and splits are read as any table's.
#pragma once

#include "sheaf/mil/read/options.h"
#include "sheaf/mil/trees/bag_columns.h"

namespace sheaf::mil {

/// The column of the first table that names the bags, or null. With `must` it falls back on the
/// first one.
Leaf* NamesOfBags(Branch& root, const ReadOptions& options, bool must);

/// The bags, each with its row of `root` for its Bag::position. If a table has several rows for
/// each bag, its own columns become their matrix. Marks the fields that are no features.
///
/// `unknown` has the settings that name no field. After Flatten, `lines` has what that gave.
Cohort CollectSamples(const std::string& path, Branch& root, const Indices& lines,
                      const ReadOptions& options, const TreeOptions& unknown, Notices& notices);

}  // namespace sheaf::mil

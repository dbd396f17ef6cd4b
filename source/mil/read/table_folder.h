// A folder with a table, or JSON, for each bag.
#pragma once

#include "sheaf/mil/read/options.h"
#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

/// The name of the list that the files' rows make.
inline constexpr std::string_view kInstances = "instances";

/// The paths of its tables within it, unless it has a file of a matrix.
std::vector<std::string> TablesIn(const std::string& folder);

/// Samples whose one field names each of the `tables`.
Branch SamplesOfTables(const std::vector<std::string>& tables);

/// Gives each sample of the table at `path` the list of rows in the file that it `names`.
void AddTables(Branch& root, const Cells& names, const std::string& path, const std::string& folder,
               const ReadOptions& options, Notices& notices);

/// Whether the files' rows are plain numbers in no order of time, as those of a matrix are.
bool AreMatrices(const Branch& instances);

/// Makes a row of `root` of each of the files' rows, as a table of bags has. Returns each one's
/// line in its file, or 0 for the one row that stands for a file without any.
Indices Flatten(Branch& root);

}  // namespace sheaf::mil

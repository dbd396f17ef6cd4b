// A table with a header, or JSON, as the rows of a branch.
#pragma once

#include "sheaf/mil/read/options.h"
#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

struct BranchFile {
  /// The names of columns, of which a table's header has one. Any rows above that are titles.
  std::vector<std::string> names = {};
  bool has_samples = false;  ///< Whether labels and names are in it, whose spellings matter.
};

Branch ReadBranch(const std::string& path, std::string text, const BranchFile& file,
                  const ReadOptions& options);

/// A file's name without its folder, `.gz` and extension.
std::string NameOfTable(const std::string& path);

}  // namespace sheaf::mil

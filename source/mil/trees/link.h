// Joins one table to those before it.
#pragma once

#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

struct Link {
  std::string file;  ///< For messages.
  std::string name;  ///< Of the record or the list.
  /// The key's names in this table and in an earlier one, either way round.
  std::string key, other;
  int number = 0;  ///< From 1.
};

/// Joins `table` to the first of the tables in `root` that has the key: as a record if no two of
/// its rows have the same key, and otherwise as a list. It is a list too if a model's
/// `expected` schema, which may be null, has it so.
void JoinTable(Branch& root, Branch table, const Link& link, const TreeSchema* expected,
               Notices& notices);

}  // namespace sheaf::mil

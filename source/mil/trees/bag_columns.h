// The fields that say one thing of each sample, as the columns of a table. Labels, subjects and
// splits are among them, and they are screened as any table's columns are.
#pragma once

#include "sheaf/mil/trees/branch.h"
#include "sheaf/mil/trees/options.h"

namespace sheaf::mil {

struct BagColumn {
  /// Whether it is in the first table, outside any record or list.
  bool is_own() const { return rows.empty() && field->table == 0 && field->record_size == 0; }
  std::string TextOf(int64_t sample) const;

  Leaf* field;
  std::string path;
  Indices rows = {};         ///< In a list whose rows agree, one of each sample's, or -1.
  std::string title = path;  ///< Its own name instead, if no other has that.
};

/// Marks the fields and lists that the settings name, and returns the names that nothing has.
TreeOptions FollowSettings(Branch& root, const TreeOptions& options);

/// Those of the samples in their order, and then those of lists. A field in a record or a list goes
/// by its own name only if it `may_take` that.
std::vector<BagColumn> BagColumnsOf(Branch& root,
                                    const std::function<bool(std::string_view)>& may_take);

/// The column of ids, such as an account's, whose samples have one history, or Columns::kNone.
int SharedHistory(const Branch& root, const std::vector<BagColumn>& columns);

}  // namespace sheaf::mil

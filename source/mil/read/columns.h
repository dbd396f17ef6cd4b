// Which column is the bag, which the label, and which are features.
#pragma once

#include "sheaf/mil/base/error.h"
#include "sheaf/mil/read/heading.h"

namespace sheaf::mil {

/// Whether a field is the name of a column that the options give or that is known by its name.
bool IsColumnName(std::string_view field, const ReadOptions& options);

/// The role that a column has by its name alone, such as `slide_id` or `label`.
std::optional<Role> RoleNamed(std::string_view name);

/// What an ARFF file says of its columns. The first is the bag, and the last the label; or all
/// those after the instances are labels, if each is a yes or a no.
struct Declaration {
  bool IsInner(int column) const {
    return column >= first_inner && column < first_inner + inner_count;
  }

  int first_inner = 0;  ///< The inner columns describe an instance, and the others its bag.
  int inner_count = 0;
  std::vector<bool> is_nominal = {};
  std::vector<bool> is_yes_or_no = {};
};

/// Settles the columns from the options, or else from what is `declared`, the header's names or the
/// usual layouts. A column that may hold another label is a feature only if the options say so.
Columns ChooseColumns(const Heading& heading, const ReadOptions& options, const Place& place,
                      Notices& notices, const Declaration* declared = nullptr);

}  // namespace sheaf::mil

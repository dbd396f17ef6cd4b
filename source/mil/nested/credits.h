// How much each value of some samples has moved their answers.
#pragma once

#include "sheaf/mil/nested/coding.h"

namespace sheaf::mil {

struct LevelCredits {
  std::vector<std::vector<double>> fields;  ///< By field and row.
  /// For each row of the parent level: what its list owes to its length.
  std::vector<double> lists;
};

/// As a tree's levels.
using Credits = std::vector<LevelCredits>;

inline Credits NoCredits(const CodedTree& tree) {
  Credits credits;
  for (const CodedRows& rows : tree)
    credits.push_back({std::vector(rows.columns.size(), std::vector<double>(rows.size())),
                       std::vector<double>(rows.offsets.size() - 1)});
  return credits;
}

}  // namespace sheaf::mil

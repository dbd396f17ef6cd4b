// The trees of all a cohort's samples. Rows that several samples see are kept once, so a list is a
// range of rows that others may share, and what a sample may not see yet is hidden when it is
// taken.
#pragma once

#include "sheaf/mil/data/tree.h"

namespace sheaf::mil {

/// Some consecutive rows.
struct RowRange {
  int64_t size() const { return end - begin; }
  bool operator==(const RowRange&) const = default;

  int64_t begin = 0, end = 0;
};

struct Forest {
  static constexpr int kNoVeil = -1;

  struct Column {
    TreeColumn values;  ///< An age is still a date here.
    std::vector<std::string> words = {};
    int veil = kNoVeil;
    bool hides_future = false;  ///< Whether an age that is not positive counts as missing.
  };

  struct Level {
    int64_t rows = 0;
    std::vector<RowRange> ranges;  ///< For each row of the parent. Two are equal or apart.
    int veil = kNoVeil;            ///< Among the parent's.
    std::vector<Column> columns;
    std::vector<int32_t> positions;
    /// If later rows are hidden, each row's date. They rise within a range.
    std::vector<double> dates;
    /// For each dated record, its date in each row. A sample sees what it holds only after that.
    std::vector<std::vector<double>> veils;
  };

  /// The rows of a list that a sample of this `date` sees in one row of the parent level.
  RowRange Visible(const TreeSchema& schema, int level, int64_t parent_row, double date) const;

  double DateOf(int64_t sample) const { return dates.empty() ? 0 : dates[sample]; }

  std::vector<Level> levels;      ///< As TreeSchema::levels.
  std::vector<double> dates;      ///< Of each sample, with TreeSchema::as_of.
  Indices sizes;                  ///< How many rows each sample sees.
  std::vector<uint64_t> digests;  ///< Of those rows, and of its date.
};

/// Gives the cohort its forest, which has a sample for each bag, and unless it `has_matrix` gives
/// each bag its size and contents. The time taken follows the rows that are kept, not those that
/// are seen.
void SetForest(Cohort& data, TreeSchema schema, Forest forest, bool has_matrix);

/// Minus the logarithm of the chance that two lists of so many `rows` are the same, given that for
/// one row.
double SurpriseOfList(int64_t rows, double of_row);

/// Minus the logarithm of the chance that another bag has the same tree, for each of `bags`.
std::vector<double> SurprisesOfTrees(const Cohort& data, const Indices& bags);

/// Whether a split's test bags all come after the others, as its validation bags do after the
/// training bags. A subject's past may then be trained on.
bool FollowsTime(const Cohort& data, size_t split);

}  // namespace sheaf::mil

// When each sample was taken, and which fields say when its rows and records came to be known.
#pragma once

#include "sheaf/mil/trees/branch.h"
#include "sheaf/mil/trees/options.h"

namespace sheaf::mil {

struct SampleDates {
  /// A field's value on the samples' own scale, which is days or a plain number; or NaN.
  double TimeAt(const Leaf& dated, int64_t row) const {
    return are_numbers ? dated.parsed->NumberAt(row) : dated.parsed->DateAt(row);
  }

  const Leaf* field = nullptr;  ///< Null if the samples see all their rows.
  bool are_numbers = false;
  std::vector<double> values = {};
};

/// From the field that the options or the model name. The samples are the cohort's bags.
SampleDates DatesOfSamples(Branch& root, const Cohort& data, const TreeOptions& options);

/// TreeSchema::dated_by. If the samples have no date that is asked for, it is empty, and linked
/// rows that are dated after their samples are refused.
std::map<std::string, std::string> ChooseDates(Branch& root, const SampleDates& dates,
                                               const Cohort& data, const TreeOptions& options,
                                               Notices& notices);

/// The field by which a list is sorted when no rows are hidden, or null.
const Leaf* ClockOf(const Branch& list);

/// Refuses dates whose days cannot be told from their months.
void CheckOrderOfDays(const Leaf& field, const std::string& path, const Place& place);

}  // namespace sheaf::mil

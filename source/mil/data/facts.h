// Columns that say one thing of each bag. Subjects, splits and outcomes are among them.
#pragma once

#include "sheaf/mil/data/rows.h"

namespace sheaf::mil {

struct Fact {
  bool has_words() const { return !words.empty(); }
  bool Has(int64_t bag) const;
  /// Empty where the value is missing.
  std::string TextOf(int64_t bag) const;
  bool IsWhole() const;
  /// The bags that share each value, from the lowest value up.
  std::vector<Indices> Sets() const;

  int column = Columns::kNone;  ///< For files of bags, it may be a feature's number.
  /// For each bag, a number, a place among the words, or NaN.
  std::vector<double> values = {};
  std::vector<std::string> words = {};
  bool varies = false;  ///< Whether the rows of some bag differ after all.
};

/// From each bag's text. They are numbers if all can be read so, and none is a code such as 007.
Fact FactOf(int column, const std::vector<std::string_view>& texts, bool varies = false);

/// The features that hardly vary within a bag, as their bags' means, with their numbers for
/// columns. It reads the summaries once, on every rank of the `team`.
std::vector<Fact> SteadyFeatures(const Cohort& data, const Ranks& team);

/// Whether `count` different whole numbers in so small a `range` would hardly come about by chance
/// in any of some `columns`.
bool CouldOnlyBeCounting(int64_t count, double range, int64_t columns);

}  // namespace sheaf::mil

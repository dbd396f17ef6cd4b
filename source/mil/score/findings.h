// All that held-out predictions show: their scores overall, by patient and by a column's values.
#pragma once

#include "sheaf/mil/score/estimates.h"
#include "sheaf/mil/score/survival.h"

namespace sheaf::mil {

/// The scores of some predictions. Their deviations among folds mean nothing.
struct Subset {
  std::string name;
  int64_t size = 0;  ///< How many bags, or groups, are scored.
  std::vector<Estimate> estimates = {};
};

/// What a cross-validation says of where a model's skill comes from.
struct SkillSources {
  std::vector<Comparison> baseline = {}, fields_alone = {};  ///< As in Validation.
  std::vector<Importance> important_fields = {};
};

struct Findings {
  /// The `folds` are those of each repeat in turn, and `overall` is what Estimates gave for them.
  Findings(const Problem& asked, std::span<const Trial> folds, const Bootstrap& drawing,
           std::vector<Estimate> overall);

  /// Each trial's, if the task has one.
  std::vector<double> ThresholdsOf(size_t task) const;

  const Problem& problem;
  std::span<const Trial> trials;
  Bootstrap bootstrap;
  std::vector<Estimate> estimates;
  /// Of each group's mean prediction, unless that changes nothing. A group whose bags differ in
  /// their labels counts once for each.
  std::optional<Subset> groups;
  /// For each Bag::stratum, in the order of numbers or else of names.
  std::vector<Subset> strata;
  /// For survival. They are of the groups' mean risks in the first repeat, since a patient's bags
  /// are not independent.
  std::optional<RiskGroups> risks;
  SkillSources skill_sources;
};

}  // namespace sheaf::mil

// Splits, which say of each bag whether it is for training, validation or testing.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

std::optional<Part> PartNamed(std::string_view name);
const char* NameOf(Part part);

/// Makes a split of a fold column that names parts. Refuses one that names only some bags' parts,
/// and folds or splits that divide a group.
void SettleSplits(Cohort& data);

/// The bags that a split scores are those for testing, or if there are none those for validation.
Part ScoredPart(const Cohort& data, size_t split);

/// What a command does with the bags of a split.
struct Uses {
  bool trains = false;
  bool validates = false;
  bool scores = false;
};

/// Keeps the bags that have a use, and says so in `notices`. Only a command that both trains and
/// scores can take several splits, or folds that are not a split.
void KeepBags(Cohort& data, const Uses& uses, Notices& notices);

}  // namespace sheaf::mil

// Choosing a recipe's variant, without a look at the bags that will be scored.
#pragma once

#include "sheaf/mil/score/folds.h"
#include "sheaf/mil/score/trainings.h"

namespace sheaf::mil {

/// A fold, and the seed of all that is trained on it.
struct SeededFold {
  Fold fold;
  uint64_t seed;
};

/// For each fold the default variant, unless the recipe tunes and another is clearly better: on the
/// fold's validation bags, or without those in a cross-validation of its training bags.
std::vector<const Variant*> ChooseVariants(const Problem& problem,
                                           std::span<const SeededFold> folds, const Recipe& recipe,
                                           const Workplace& workplace, const Advance& advance);

/// Says what tuning chose, if the recipe tunes.
void NoteChoice(const Variant& variant, const Recipe& recipe, const Tasks& tasks, Notices& notices);

}  // namespace sheaf::mil

// Choosing a recipe's variant, without a look at the bags that will be scored.
#pragma once

#include "mil/score/folds.h"
#include "mil/score/trainings.h"

namespace mil {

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

/// Starts to train on a fold, drawing bags to validate on if the recipe needs them.
Trainer TrainerOf(const Problem& problem, Fold fold, const Recipe& recipe, sheaf::Device device);

}  // namespace mil

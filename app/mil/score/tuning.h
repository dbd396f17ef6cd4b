// Choosing a recipe's variant, without a look at the bags that will be scored.
#pragma once

#include "mil/model/training.h"
#include "mil/score/folds.h"

namespace mil {

/// Calls `train(0)` to `train(count - 1)`; on the CPU, and for small data, side by side.
void TrainEach(const Dataset& data, const Recipe& recipe, sheaf::Device device, size_t count,
               const std::function<void(size_t)>& train);

/// The default variant, unless the recipe tunes and another is clearly better: on the fold's
/// validation bags, or without those in a cross-validation of its training bags.
const Variant& ChooseVariant(const Problem& problem, const Fold& fold, const Recipe& recipe,
                             sheaf::Device device, const Advance& advance = {});

/// Starts to train on a fold, drawing bags to validate on if the recipe needs them.
Trainer TrainerOf(const Problem& problem, Fold fold, const Recipe& recipe, sheaf::Device device);

}  // namespace mil

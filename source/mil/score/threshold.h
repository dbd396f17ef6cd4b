// The probability from which a model calls a bag positive, for a wanted sensitivity.
#pragma once

#include "sheaf/mil/model/calibration.h"
#include "sheaf/mil/model/recipe.h"

namespace sheaf::mil {

/// The highest threshold at which a new positive bag is found with a chance of `sensitivity`, if it
/// is like the held-out ones; with too few of those, one that finds them all. The task has two
/// classes, and the `parts` are not yet calibrated.
double ThresholdFor(double sensitivity, const Problem& problem, size_t task,
                    std::span<const HeldOut> parts, const Calibration& calibration);

/// Warns if a model's `training` bags have too few positive ones for the recipe's sensitivity.
void NoteFewPositives(const Recipe& recipe, const Problem& problem, const Indices& training,
                      Notices& notices);

}  // namespace sheaf::mil

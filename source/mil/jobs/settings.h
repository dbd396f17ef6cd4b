// From the caller's options to a recipe.
#pragma once

#include "sheaf/mil/model/recipe.h"
#include "sheaf/mil/options.h"

namespace sheaf::mil {

/// Those that TrainOptions::recipe may name.
std::vector<std::string> RecipeNames();

// These throw an InputError for options that are out of range, or that contradict each other.

Recipe RecipeOf(const TrainOptions& options);
/// Settles what depends on the shape of the `data`, and refuses options that do not apply to it.
void SuitToData(const TrainOptions& options, const Cohort& data, Recipe& recipe, Notices& notices);
void CheckOptions(const FoldOptions& options);
void CheckOptions(const PredictOptions& options);

}  // namespace sheaf::mil

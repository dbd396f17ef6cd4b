// From the caller's options to a recipe.
#pragma once

#include "sheaf/mil/model/recipe.h"
#include "sheaf/mil/options.h"

namespace sheaf::mil {

/// The values that a numeric option may have.
template <class T>
struct Bounds {
  T low, high;
};

inline constexpr Bounds<int64_t> kRowBounds = {1, 1'000'000'000}, kRunBounds = {1, 100'000},
                                 kWidthBounds = {1, 16384}, kEnsembleBounds = {1, 100},
                                 kFoldBounds = {2, 100'000}, kRepeatBounds = {1, 1000},
                                 kBootstrapBounds = {0, 100'000};
inline constexpr Bounds<double> kDropoutBounds = {0, 0.95}, kShareBounds = {0, 1},
                                kRateBounds = {1e-12, 1}, kDecayBounds = {0, 100};

/// Those that TrainOptions::recipe may name.
std::vector<std::string> RecipeNames();

// These throw an InputError for options that are out of range, or that contradict each other.

Recipe RecipeOf(const TrainOptions& options);
void CheckOptions(const FoldOptions& options);
void CheckOptions(const PredictOptions& options);

}  // namespace sheaf::mil

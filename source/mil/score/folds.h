// Which bags are held out together.
#pragma once

#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// Each list is in the data's canonical order.
struct Fold {
  std::string name;
  Indices training = {}, validation = {}, scored = {};
};

/// Folds of `bags` with even shares of each class, or of low and high values, that keep each group
/// whole. With fewer groups than `count`, there is a fold for each.
std::vector<Fold> DrawFolds(const Problem& problem, const Indices& bags, int64_t count,
                            Generator& generator);

/// The data's splits, or those that its fold column gives, or else `count` drawn folds.
std::vector<Fold> MakeFolds(const Problem& problem, int64_t count, Generator& generator);

/// All the bags to train on, or those of the one split.
Fold WholeFold(const Problem& problem);

/// Unless there are bags to validate on, moves a fifth of the training bags there.
void DrawValidation(const Problem& problem, uint64_t seed, Fold& fold);

}  // namespace sheaf::mil

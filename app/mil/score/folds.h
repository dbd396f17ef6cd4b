// Which bags are held out together.
#pragma once

#include "mil/data/task.h"

namespace mil {

struct Folds {
  static constexpr int64_t kNeverHeldOut = -1;

  std::vector<std::string> names;
  Indices of_bag;  ///< kNeverHeldOut for the training bags of a split.
};

/// Folds with even shares of each class, or of low and high values, that keep each group whole. If
/// the data has a fold column, that decides, and `count` is not used; a split gives one fold.
Folds MakeFolds(const Problem& problem, int64_t count, sheaf::Generator& generator);

}  // namespace mil

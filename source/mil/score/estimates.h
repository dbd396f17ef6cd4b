// Scores over folds and repeats, with their spread and their confidence intervals.
#pragma once

#include <cmath>

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/score/metrics.h"

namespace sheaf::mil {

/// The predictions that one model made for bags that it had not seen.
struct Trial {
  int64_t repeat = 0;
  Indices bags;
  std::vector<Prediction> predictions;
  Indices training = {};  ///< The model's, if they are among the same data.
};

Trial Pooled(std::span<const Trial> trials);

struct Bootstrap {
  std::optional<int64_t> samples = {};  ///< By default 1,000, or none if that would take long.
  uint64_t seed = 0;
};

/// `trials` are the folds of each repeat in turn. The bootstrap draws groups, or else bags.
/// The `ranks` share its samples.
std::vector<Estimate> Estimates(const Problem& problem, std::span<const Trial> trials,
                                const Bootstrap& bootstrap, Notices& notices,
                                const Ranks& ranks = Alone());

}  // namespace sheaf::mil

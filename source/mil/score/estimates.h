// Scores over folds and repeats, with their spread and their confidence intervals.
#pragma once

#include <cmath>

#include "sheaf/mil/score/bootstrap.h"

namespace sheaf::mil {

/// `trials` are the folds of each repeat in turn. The bootstrap draws groups, or else bags.
/// The `ranks` share its samples.
std::vector<Estimate> Estimates(const Problem& problem, std::span<const Trial> trials,
                                const Bootstrap& bootstrap, Notices& notices,
                                const Ranks& ranks = Alone());

}  // namespace sheaf::mil

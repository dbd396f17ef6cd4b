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

/// The main scores of the `simpler` model's trials, which are of the same bags as `trials`. Each
/// sample of the bootstrap measures both.
std::vector<Comparison> Comparisons(const Problem& problem, std::span<const Trial> trials,
                                    std::span<const Trial> simpler, const Bootstrap& bootstrap,
                                    const Notices& notices, const Ranks& ranks = Alone());

}  // namespace sheaf::mil

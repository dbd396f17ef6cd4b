// Scores over folds and repeats, with their spread and their confidence intervals.
#pragma once

#include <cmath>

#include "mil/ranks.h"
#include "mil/score/metrics.h"

namespace mil {

/// The predictions that one model made for bags that it had not seen.
struct Trial {
  int64_t repeat = 0;
  Indices bags;
  std::vector<Prediction> predictions;
  Indices training = {};  ///< The model's, if they are among the same data.
};

Trial Pooled(std::span<const Trial> trials);

struct Estimate {
  std::string name;
  std::string task = {};          ///< Of several; empty for the mean of them all.
  double mean = 0;                ///< Over the repeats, each of which is measured on all its bags.
  double fold_deviation = NAN;    ///< Among all the folds.
  double repeat_deviation = NAN;  ///< Among the repeats.
  double low = NAN, high = NAN;   ///< The mean's 95% interval.
};

struct Bootstrap {
  std::optional<int64_t> samples = {};  ///< By default 1,000, or none if that would take long.
  uint64_t seed = 0;
};

/// `trials` are the folds of each repeat in turn. The bootstrap draws groups, or else bags.
/// The `ranks` share its samples.
std::vector<Estimate> Estimates(const Problem& problem, std::span<const Trial> trials,
                                const Bootstrap& bootstrap, Notices& notices,
                                const Ranks& ranks = Alone());

}  // namespace mil

// A metric's 95% confidence interval, from the samples of a bootstrap.
#pragma once

#include "sheaf/mil/score/metrics.h"

namespace sheaf::mil {

/// The 97.5th percentile of the normal distribution.
inline constexpr double kNormalQuantile = 1.959964;

/// What a score rests on.
struct SampleSizes {
  /// By how much the variance of training multiplies that of fixed predictions.
  double Inflation() const;
  /// How many of a bootstrap's deviations an interval reaches to each side.
  double Reach() const;

  double groups = 0;  ///< The scored groups, or without groups the bags.
  /// How many of them the metric depends on, as sensitivity does on the positive ones alone.
  double support = 0;
  /// The share of the models' training bags that are scored too.
  double reuse = 0;
  double repeats = 1;
};

/// SampleSizes::support of a task's metric, for the scored `groups`.
double SupportOf(const std::string& metric, const Problem& problem, size_t task,
                 const std::vector<Indices>& groups);

/// NaN with fewer than two `samples`.
std::pair<double, double> ConfidenceInterval(const Metric& metric,
                                             const std::vector<double>& samples,
                                             const SampleSizes& sizes);

}  // namespace sheaf::mil

// Kaplan-Meier curves, and how those of low and of high predicted risk differ.
#pragma once

#include <array>

#include "sheaf/mil/score/bands.h"

namespace sheaf::mil {

/// Follow-up times, each with whether it ended in the event.
using Times = std::vector<std::pair<double, bool>>;

/// Kaplan and Meier's estimate of survival: 1 at time 0, and its value after each of the times. The
/// intervals are Greenwood's, on the scale of log(-log(y)).
std::vector<BandedPoint> KaplanMeier(Times times);

/// The predictions with a risk up to the median of their model's training bags, and those above.
/// A statistic that the times do not determine is NaN.
struct RiskGroups {
  /// Takes each bag's first prediction. The variances are multiplied by `inflation`.
  RiskGroups(const Problem& problem, const Trial& trial, double inflation);

  std::array<Times, 2> halves;
  /// Of the high risks against the low, by Cox's regression with Efron's treatment of ties, and
  /// Wald's 95% interval.
  double hazard_ratio = NAN, low = NAN, high = NAN;
  double log_rank = NAN;  ///< The test's chi-squared, which is not inflated.
  double p = NAN;         ///< That test's.
};

}  // namespace sheaf::mil

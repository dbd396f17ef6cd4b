// Aggregates brought to one scale, by their ranks among the training bags.
#pragma once

#include <array>

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

inline constexpr int64_t kKnots = 32;

/// Turns one aggregate into a score with a mean of 0, along straight lines between knots. The score
/// is constant beyond them, and 0 for NaN.
struct ScoreCurve {
  float operator()(float value) const;

  int64_t aggregate = 0;
  std::array<float, kKnots> values = {}, scores = {};  ///< Neither falls.
};

/// The normal scores of each column of the Float32 matrix `aggregates`, but for those that hardly
/// vary or that rank the bags as an earlier one does. If it `keeps_sizes`, a column's standard
/// scores follow, which add up as the values do.
std::vector<ScoreCurve> CurvesOf(const XTensor& aggregates, bool keeps_sizes);

}  // namespace sheaf::mil

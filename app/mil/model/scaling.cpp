#include "mil/model/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mil {

void Scaling::Apply(const float* row, float* scaled) const {
  for (size_t f = 0; f < mean.size(); ++f) {
    const float value = (row[f] - mean[f]) * scale[f];
    scaled[f] = std::isnan(value) ? 0 : std::min(std::max(value, -kLimit), kLimit);
  }
}

Scaling FitScaling(const Problem& problem, const Indices& bags) {
  Summary features(problem.data.width());
  FeatureSummary targets;
  for (const int64_t bag : bags) {
    const Summary summary = problem.data.SummaryOf(bag);
    for (size_t f = 0; f < features.size(); ++f) features[f].Merge(summary[f]);
    targets.Merge({.count = 1, .mean = problem.targets[bag]});
  }
  Scaling scaling;
  for (const FeatureSummary& feature : features) {
    const double scale =
        feature.low < feature.high ? std::sqrt(feature.count / feature.squares) : 0;
    scaling.mean.push_back(static_cast<float>(feature.mean));
    scaling.scale.push_back(
        static_cast<float>(std::min<double>(scale, std::numeric_limits<float>::max())));
  }
  if (problem.task.is_regression()) {
    scaling.target_mean = targets.mean;
    scaling.target_deviation = targets.squares > 0 ? std::sqrt(targets.squares / targets.count) : 1;
  }
  return scaling;
}

}  // namespace mil

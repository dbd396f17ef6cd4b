#include "sheaf/mil/model/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sheaf::mil {

std::optional<Extremes> ExtremesNamed(std::string_view name) {
  const auto at = std::ranges::find(kExtremesNames, name);
  if (at == kExtremesNames.end()) return std::nullopt;
  return static_cast<Extremes>(at - kExtremesNames.begin());
}

Scaling FitScaling(const Problem& problem, const Ranks& team, const Indices& bags,
                   Extremes extremes) {
  Summary features(problem.data.width());
  ForEachSummary(problem.data, team, bags, [&](size_t, const Summary& summary) {
    for (size_t f = 0; f < features.size(); ++f) features[f].Merge(summary[f]);
  });
  Scaling scaling;
  scaling.extremes = extremes;
  for (const FeatureSummary& feature : features) {
    const double scale =
        feature.low < feature.high ? std::sqrt(feature.count / feature.squares) : 0;
    scaling.mean.push_back(static_cast<float>(feature.mean));
    scaling.scale.push_back(
        static_cast<float>(std::min<double>(scale, std::numeric_limits<float>::max())));
  }
  for (size_t task = 0; task < problem.tasks.size(); ++task) {
    Scaling::Target& target = scaling.targets.emplace_back();
    if (!problem.tasks[task].is_regression()) continue;
    FeatureSummary values;
    for (const int64_t bag : bags) values.Merge({.count = 1, .mean = problem.targets[task][bag]});
    target = {values.mean, values.squares > 0 ? std::sqrt(values.squares / values.count) : 1};
  }
  return scaling;
}

}  // namespace sheaf::mil

#include "mil/model/scaling.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace mil {

using namespace sheaf;

std::optional<Extremes> ExtremesNamed(std::string_view name) {
  const auto at = std::ranges::find(kExtremesNames, name);
  if (at == kExtremesNames.end()) return std::nullopt;
  return static_cast<Extremes>(at - kExtremesNames.begin());
}

// Only a huge mean can make a difference overflow, and infinity times a scale of 0 is NaN.
Scaler::Scaler(const Scaling& scaling, bool meets_missing, Device device)
    : mean_(FromVector(scaling.mean, {std::ssize(scaling.mean)}, device)),
      scale_(FromVector(scaling.scale, mean_.shape(), device)),
      extremes_(scaling.extremes),
      meets_nan_(meets_missing || std::ranges::any_of(scaling.mean, [](float mean) {
                   return !(std::abs(mean) < 1e30F);
                 })) {}

XTensor Scaler::Tamed(const XTensor& x) const {
  // Even an extreme that is kept must leave room for the network's sums.
  constexpr float kLargest = 1e12;
  if (extremes_ == Extremes::Keep) return Clip(x, -kLargest, kLargest);
  if (extremes_ == Extremes::Clip) return Clip(x, -3, 3);
  XTensor held = Clip(x, -2.5, 2.5);
  XTensor growth = Log1p(Clip(Abs(x -= held), 0, kLargest));
  return held += growth *= Sign(x);
}

void Scaler::Apply(const XTensor& rows, const XTensor& out) const {
  // A CPU takes a few rows at a time through all the steps, while they are in its cache.
  constexpr int64_t kCachedValues = 1 << 16;
  const int64_t count = rows.dim(0);
  const int64_t step =
      out.device().is_cuda() ? count : kCachedValues * ThreadCount() / rows.dim(1) + 1;
  for (int64_t first = 0; first < count; first += step) {
    const int64_t end = std::min(first + step, count);
    XTensor x = Cast(To(Slice(rows, first, end), out.device()), DataType::Float32) - mean_;
    x = Tamed(x *= scale_);
    Assign(Slice(out, first, end), meets_nan_ ? Where(IsNan(x), 0, x) : x);
  }
}

Scaling FitScaling(const Problem& problem, const Indices& bags, Extremes extremes) {
  Summary features(problem.data.width());
  problem.data.ForEachSummary(bags, [&](size_t, const Summary& summary) {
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

}  // namespace mil

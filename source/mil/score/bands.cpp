#include "sheaf/mil/score/bands.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace sheaf::mil {
namespace {

constexpr int kRocSteps = 100;
constexpr int64_t kMostBins = 10, kBagsInBin = 15;

/// The curve's height at each step, and at a jump its top.
std::vector<double> HeightsOf(const std::vector<Calls>& curve) {
  // The bags that a sample lacks have a trace of weight, which must not hide a jump.
  constexpr double kSlack = 1e-6;
  const auto [negatives, positives] = curve.back();
  std::vector<double> heights;
  size_t at = 0;
  for (int step = 0; step <= kRocSteps; ++step) {
    const double wrong = negatives * step / kRocSteps;
    while (at + 1 < curve.size() && curve[at + 1].wrong <= wrong + kSlack * negatives) ++at;
    const Calls &from = curve[at], &to = curve[std::min(at + 1, curve.size() - 1)];
    const double share =
        &to == &from ? 0 : std::max(wrong - from.wrong, 0.0) / (to.wrong - from.wrong);
    heights.push_back(std::lerp(from.right, to.right, share) / positives);
  }
  return heights;
}

/// The positions of the values between each two quantiles, where there are any. A value on an edge
/// is in the lower bin.
std::vector<Indices> BinsOf(const std::vector<double>& values, int64_t count) {
  std::vector<double> sorted = values, edges;
  std::ranges::sort(sorted);
  for (int64_t b = 1; b < count; ++b) edges.push_back(sorted[(std::ssize(sorted) - 1) * b / count]);
  std::vector<Indices> bins(count);
  for (int64_t i = 0; i < std::ssize(values); ++i)
    bins[std::ranges::lower_bound(edges, values[i]) - edges.begin()].push_back(i);
  std::erase(bins, Indices());
  return bins;
}

double MeanOver(const Indices& some, const std::vector<double>& values,
                const std::vector<double>& weights) {
  double sum = 0, all = 0;
  for (const int64_t i : some) {
    sum += weights[i] * values[i];
    all += weights[i];
  }
  return sum / all;
}

}  // namespace

OneClass::OneClass(const Problem& problem, size_t task, int64_t positive, const Trial& all,
                   const Resampler& resampler)
    : data_(problem.data),
      resampler_(resampler),
      positive_(positive),
      bags_(all.bags),
      scorer_(problem.tasks[task], OutcomesOf(problem, task, all)) {
  for (size_t i = 0; i < bags_.size(); ++i) {
    probabilities_.push_back(all.predictions[i][FirstOutput(problem.tasks, task) + positive]);
    truths_.push_back(std::llround(problem.targets[task][bags_[i]]) == positive ? 1 : 0);
  }
}

void OneClass::Fill(std::vector<BandedPoint>& points,
                    const std::function<Values(const Values&)>& measure,
                    const std::vector<Indices>& supports) const {
  const Values heights = measure(Values(bags_.size(), 1));
  const std::vector<Values> samples = resampler_.Measure([&](const Values& weight_of_bag) {
    Values weights(bags_.size());
    for (size_t i = 0; i < weights.size(); ++i) weights[i] = weight_of_bag[bags_[i]];
    return measure(weights);
  });
  double groups = 0;
  for (size_t p = 0; p < points.size(); ++p) {
    if (p < supports.size()) {
      std::set<int64_t> bags;
      for (const int64_t i : supports[p]) bags.insert(bags_[i]);
      groups = static_cast<double>(data_.GroupsOf({bags.begin(), bags.end()}).size());
    }
    points[p].y = heights[p];
    std::tie(points[p].low, points[p].high) = ConfidenceInterval(
        {"share", heights[p]}, ColumnOf(samples, p), resampler_.SampleSizesOf(groups));
  }
}

std::vector<BandedPoint> OneClass::RocBand() const {
  std::vector<BandedPoint> band(kRocSteps + 1);
  for (int step = 0; step <= kRocSteps; ++step) band[step].x = 1.0 * step / kRocSteps;
  Indices positives = Count(std::ssize(bags_));
  std::erase_if(positives, [&](int64_t i) { return truths_[i] == 0; });
  Fill(band, [&](const Values& weights) { return HeightsOf(scorer_.Curve(positive_, weights)); },
       {positives});
  if (std::isnan(band[0].low)) return {};
  band.back() = {1, 1, 1, 1};
  // The true curve never falls, so the bounds are widened until they do not either.
  for (int step = 1; step <= kRocSteps; ++step) {
    band[step].high = std::max(band[step].high, band[step - 1].high);
    BandedPoint& left = band[kRocSteps - step];
    left.low = std::min(left.low, band[kRocSteps - step + 1].low);
  }
  return band;
}

std::vector<BandedPoint> OneClass::Reliability() const {
  const auto bags = std::ssize(std::set(bags_.begin(), bags_.end()));
  const std::vector<Indices> bins =
      BinsOf(probabilities_, std::clamp<int64_t>(bags / kBagsInBin, 2, kMostBins));
  const Values ones(bags_.size(), 1);
  std::vector<BandedPoint> points(bins.size());
  for (size_t b = 0; b < bins.size(); ++b) points[b].x = MeanOver(bins[b], probabilities_, ones);
  const auto shares = [&](const Values& weights) {
    Values found(bins.size());
    for (size_t b = 0; b < bins.size(); ++b) found[b] = MeanOver(bins[b], truths_, weights);
    return found;
  };
  Fill(points, shares, bins);
  return points;
}

double OneClass::Brier() const {
  Values squares(bags_.size());
  for (size_t i = 0; i < squares.size(); ++i)
    squares[i] = std::pow(probabilities_[i] - truths_[i], 2);
  return Mean(squares);
}

}  // namespace sheaf::mil

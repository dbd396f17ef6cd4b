#include "mil/score/metrics.h"

#include <algorithm>
#include <cmath>

namespace mil {
namespace {

FeatureSummary SummaryOf(const std::vector<double>& values) {
  FeatureSummary summary;
  for (const double value : values)
    summary.Merge({.count = std::isnan(value) ? 0.0 : 1.0, .mean = value});
  return summary;
}

double AreaUnder(const std::vector<RocPoint>& curve) {
  double area = curve.empty() ? NAN : 0;
  for (size_t i = 1; i < curve.size(); ++i)
    area += (curve[i].false_positives - curve[i - 1].false_positives) *
            (curve[i].true_positives + curve[i - 1].true_positives) / 2;
  return area;
}

std::vector<Metric> MeasureRegression(const Outcomes& outcomes) {
  double errors = 0;
  for (size_t i = 0; i < outcomes.targets.size(); ++i)
    errors += std::pow(outcomes.predictions[i][0] - outcomes.targets[i], 2);
  const FeatureSummary targets = SummaryOf(outcomes.targets);
  return {{"rmse", std::sqrt(errors / targets.count)},
          {"r2", targets.squares > 0 ? 1 - errors / targets.squares : NAN}};
}

}  // namespace

double Mean(const std::vector<double>& values) {
  const FeatureSummary summary = SummaryOf(values);
  return summary.count > 0 ? summary.mean : NAN;
}

double Deviation(const std::vector<double>& values) {
  const FeatureSummary summary = SummaryOf(values);
  return summary.count > 1 ? std::sqrt(summary.squares / (summary.count - 1)) : NAN;
}

std::vector<RocPoint> Roc(const Outcomes& outcomes, int64_t positive) {
  std::vector<std::pair<double, bool>> scores(outcomes.targets.size());
  for (size_t i = 0; i < scores.size(); ++i)
    scores[i] = {outcomes.predictions[i][positive], std::llround(outcomes.targets[i]) == positive};
  std::sort(scores.begin(), scores.end(), std::greater());
  std::vector<RocPoint> curve(1);
  for (size_t i = 0; i < scores.size(); ++i) {
    if (i == 0 || scores[i].first != scores[i - 1].first) curve.push_back(curve.back());
    ++(scores[i].second ? curve.back().true_positives : curve.back().false_positives);
  }
  const RocPoint all = curve.back();
  if (all.true_positives == 0 || all.false_positives == 0) return {};
  for (RocPoint& point : curve)
    point = {point.false_positives / all.false_positives,
             point.true_positives / all.true_positives};
  return curve;
}

std::vector<Indices> Confusion(int64_t classes, const Outcomes& outcomes) {
  std::vector<Indices> counts(classes, Indices(classes));
  for (size_t i = 0; i < outcomes.targets.size(); ++i) {
    const int64_t truth = std::llround(outcomes.targets[i]);
    const int64_t guess = Likeliest(outcomes.predictions[i]);
    if (truth < classes && guess < classes) ++counts[truth][guess];
  }
  return counts;
}

std::vector<Metric> Measure(const Task& task, const Outcomes& outcomes) {
  if (task.is_regression()) return MeasureRegression(outcomes);
  std::vector<double> hits(task.outputs()), bags(task.outputs()), recalls, areas;
  for (size_t i = 0; i < outcomes.targets.size(); ++i) {
    const int64_t truth = std::llround(outcomes.targets[i]);
    hits[truth] += Likeliest(outcomes.predictions[i]) == truth;
    ++bags[truth];
  }
  double right = 0;
  for (int64_t c = 0; c < task.outputs(); ++c) {
    right += hits[c];
    recalls.push_back(hits[c] / bags[c]);
    if (bags[c] > 0 && (!task.is_binary() || c == 1)) areas.push_back(AreaUnder(Roc(outcomes, c)));
  }
  return {{"accuracy", right / static_cast<double>(outcomes.targets.size())},
          {"balanced_accuracy", Mean(recalls)},
          {"auc", Mean(areas)}};
}

}  // namespace mil

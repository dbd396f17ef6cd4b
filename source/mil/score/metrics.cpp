#include "sheaf/mil/score/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sheaf::mil {
namespace {

FeatureSummary SummaryOf(const std::vector<double>& values) {
  FeatureSummary summary;
  for (const double value : values)
    summary.Merge({.count = std::isnan(value) ? 0.0 : 1.0, .mean = value});
  return summary;
}

double AreaUnderRoc(const std::vector<Calls>& curve) {
  double area = 0;
  for (size_t i = 1; i < curve.size(); ++i)
    area += (curve[i].wrong - curve[i - 1].wrong) * (curve[i].right + curve[i - 1].right) / 2;
  return area / (curve.back().wrong * curve.back().right);
}

double AveragePrecision(const std::vector<Calls>& curve) {
  double sum = 0;
  for (size_t i = 1; i < curve.size(); ++i) {
    const double found = curve[i].right - curve[i - 1].right;
    if (found > 0) sum += found * curve[i].right / (curve[i].right + curve[i].wrong);
  }
  return sum / curve.back().right;
}

/// Weights by rank, in a Fenwick tree.
class Tally {
 public:
  explicit Tally(int64_t ranks) : sums_(ranks + 1) {}

  void Add(int64_t rank, double weight) {
    for (int64_t at = rank + 1; at < std::ssize(sums_); at += at & -at) sums_[at] += weight;
  }

  double Below(int64_t rank) const {
    double sum = 0;
    for (int64_t at = rank; at > 0; at -= at & -at) sum += sums_[at];
    return sum;
  }

 private:
  std::vector<double> sums_;
};

}  // namespace

double Mean(const std::vector<double>& values) {
  const FeatureSummary summary = SummaryOf(values);
  return summary.count > 0 ? summary.mean : NAN;
}

double Deviation(const std::vector<double>& values) {
  const FeatureSummary summary = SummaryOf(values);
  return summary.count > 1 ? std::sqrt(summary.squares / (summary.count - 1)) : NAN;
}

void Trial::SetThresholds(const Tasks& tasks) {
  std::vector<Threshold> each(tasks.size());
  std::ranges::transform(tasks, each.begin(), &Task::threshold);
  if (std::ranges::any_of(each, &Threshold::has_value)) thresholds.assign(bags.size(), each);
}

void Trial::Add(const Trial& other, size_t i) {
  bags.push_back(other.bags[i]);
  predictions.push_back(other.predictions[i]);
  if (!other.thresholds.empty()) thresholds.push_back(other.thresholds[i]);
}

Trial Pooled(std::span<const Trial> trials) {
  Trial all;
  for (const Trial& trial : trials) {
    all.repeat = trial.repeat;
    for (size_t i = 0; i < trial.bags.size(); ++i) all.Add(trial, i);
    all.training.insert(all.training.end(), trial.training.begin(), trial.training.end());
  }
  return all;
}

std::vector<Trial> Repeats(std::span<const Trial> trials) {
  const size_t folds = trials.size() / (trials.back().repeat + 1);
  std::vector<Trial> repeats;
  for (size_t i = 0; i < trials.size(); i += folds)
    repeats.push_back(Pooled(trials.subspan(i, folds)));
  return repeats;
}

Outcomes OutcomesOf(const Problem& problem, size_t task, const Trial& trial) {
  Outcomes outcomes;
  for (size_t i = 0; i < trial.bags.size(); ++i) {
    outcomes.predictions.push_back(PartOf(trial.predictions[i], problem.tasks, task));
    outcomes.targets.push_back(problem.targets[task][trial.bags[i]]);
    outcomes.thresholds.push_back(trial.ThresholdOf(i, task));
    if (!problem.events.empty()) outcomes.events.push_back(problem.events[trial.bags[i]]);
  }
  return outcomes;
}

Scorer::Scorer(const Task& task, Outcomes outcomes)
    : classes_(std::ssize(task.classes)),
      outcomes_(std::move(outcomes)),
      by_score_(task.outputs()) {
  std::vector<bool> is_scored(task.outputs(), task.is_survival);
  for (int64_t i = 0; i < outcomes_.size() && task.has_classes(); ++i) {
    truths_.push_back(std::llround(outcomes_.targets[i]));
    guesses_.push_back(outcomes_.CallOf(i));
    is_scored[task.is_binary() ? 1 : truths_[i]] = true;
  }
  for (int64_t c = 0; c < task.outputs(); ++c) {
    if (!is_scored[c]) continue;
    by_score_[c] = Count(outcomes_.size());
    SortBy(by_score_[c], [&](int64_t a, int64_t b) {
      return outcomes_.predictions[a][c] > outcomes_.predictions[b][c];
    });
  }
  by_time_ = Count(std::ssize(outcomes_.events));
  const auto key = [&](int64_t i) {
    return std::pair<double, bool>(-outcomes_.targets[i], outcomes_.events[i]);
  };
  SortBy(by_time_, [&](int64_t a, int64_t b) { return key(a) < key(b); });
}

std::vector<Calls> Scorer::Curve(int64_t positive, const std::vector<double>& weights) const {
  std::vector<Calls> curve(1);
  double last = NAN;
  for (const int64_t i : by_score_[positive]) {
    const double score = outcomes_.predictions[i][positive];
    if (std::exchange(last, score) != score) curve.push_back(curve.back());
    (truths_[i] == positive ? curve.back().right : curve.back().wrong) +=
        weights.empty() ? 1 : weights[i];
  }
  return curve;
}

std::vector<Metric> Scorer::MeasureClasses(const std::vector<double>& weights) const {
  std::vector<double> hits(classes_), bags(classes_), false_calls(classes_);
  double right = 0, all = 0;
  for (int64_t i = 0; i < outcomes_.size(); ++i) {
    (guesses_[i] == truths_[i] ? hits : false_calls)[guesses_[i]] += weights[i];
    bags[truths_[i]] += weights[i];
    all += weights[i];
  }
  std::vector<double> recalls, areas, precisions, sensitivities, specificities;
  for (int64_t c = 0; c < classes_; ++c) {
    right += hits[c];
    recalls.push_back(hits[c] / bags[c]);
    if (by_score_[c].empty()) continue;
    const std::vector<Calls> curve = Curve(c, weights);
    areas.push_back(AreaUnderRoc(curve));
    precisions.push_back(AveragePrecision(curve));
    sensitivities.push_back(recalls[c]);
    specificities.push_back(1 - false_calls[c] / (all - bags[c]));
  }
  return {{"accuracy", right / all},
          {"balanced_accuracy", Mean(recalls)},
          {"auc", Mean(areas)},
          {"average_precision", Mean(precisions)},
          {"sensitivity", Mean(sensitivities)},
          {"specificity", Mean(specificities)}};
}

std::vector<Metric> Scorer::MeasureRegression(const std::vector<double>& weights) const {
  double errors = 0;
  FeatureSummary targets;
  for (int64_t i = 0; i < outcomes_.size(); ++i) {
    errors += weights[i] * std::pow(outcomes_.predictions[i][0] - outcomes_.targets[i], 2);
    targets.Merge({.count = weights[i], .mean = outcomes_.targets[i]});
  }
  return {{"rmse", std::sqrt(errors / targets.count)},
          {"r2", targets.squares > 0 ? 1 - errors / targets.squares : NAN}};
}

/// Harrell's: among the pairs of an event and a bag that is known to have lasted longer, the share
/// in which the event has the higher risk. Equal risks count half.
double Scorer::Concordance(const std::vector<double>& weights) const {
  const auto& [risks, times, events, thresholds] = outcomes_;
  Indices ranks(outcomes_.size());
  const Indices& order = by_score_[0];
  for (int64_t at = outcomes_.size() - 2; at >= 0; --at)
    ranks[order[at]] =
        ranks[order[at + 1]] + (risks[order[at]][0] != risks[order[at + 1]][0] ? 1 : 0);
  Tally longer(outcomes_.size());
  double concordant = 0, pairs = 0, counted = 0;
  for (size_t at = 0, added = 0; at < by_time_.size(); ++at) {
    const int64_t i = by_time_[at];
    if (!events[i]) continue;
    for (; times[by_time_[added]] > times[i] || !events[by_time_[added]]; ++added) {
      longer.Add(ranks[by_time_[added]], weights[by_time_[added]]);
      counted += weights[by_time_[added]];
    }
    concordant += weights[i] * (longer.Below(ranks[i]) + longer.Below(ranks[i] + 1)) / 2;
    pairs += weights[i] * counted;
  }
  return concordant / pairs;
}

std::vector<Metric> Scorer::Measure(std::vector<double> weights) const {
  if (weights.empty()) weights.assign(outcomes_.size(), 1);
  if (classes_ != 0) return MeasureClasses(weights);
  if (outcomes_.events.empty()) return MeasureRegression(weights);
  return {{"c_index", Concordance(weights)}};
}

std::vector<Indices> Confusion(int64_t classes, const Outcomes& outcomes) {
  std::vector<Indices> counts(classes, Indices(classes));
  for (int64_t i = 0; i < outcomes.size(); ++i) {
    const int64_t truth = std::llround(outcomes.targets[i]);
    const int64_t guess = outcomes.CallOf(i);
    if (truth < classes && guess < classes) ++counts[truth][guess];
  }
  return counts;
}

}  // namespace sheaf::mil

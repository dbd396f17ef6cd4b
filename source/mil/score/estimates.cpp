#include "sheaf/mil/score/estimates.h"

#include <algorithm>
#include <tuple>

#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/score/intervals.h"

namespace sheaf::mil {
namespace {

constexpr int64_t kSamples = 1000;
constexpr int64_t kMostValuesSampled = 1'000'000;

using Values = std::vector<double>;

/// Measures all the tasks of a trial.
class Panel {
 public:
  Panel(const Problem& problem, const Trial& trial) : bags_(trial.bags) {
    for (size_t task = 0; task < problem.tasks.size(); ++task)
      scorers_.emplace_back(problem.tasks[task],
                            OutcomesOf(problem, task, bags_, trial.predictions));
    std::vector<Estimate> of_tasks;
    for (size_t task = 0; task < scorers_.size(); ++task) {
      for (const Metric& metric : scorers_[task].Measure()) {
        const auto kind = std::ranges::find(names_, metric.name, &Estimate::name);
        kinds_.push_back(kind - names_.begin());
        tasks_.push_back(task);
        if (kind == names_.end()) names_.push_back({metric.name});
        if (scorers_.size() > 1) of_tasks.push_back({metric.name, problem.tasks[task].name});
      }
    }
    names_.insert(names_.end(), of_tasks.begin(), of_tasks.end());
  }

  /// The means over the tasks, and then if there are several each one's metrics.
  const std::vector<Estimate>& names() const { return names_; }

  Values Measure(const Values& weight_of_bag = {}) const {
    Values weights, values;
    for (const int64_t bag : bags_)
      weights.push_back(weight_of_bag.empty() ? 1 : weight_of_bag[bag]);
    for (const Scorer& scorer : scorers_) {
      for (const Metric& metric : scorer.Measure(weights)) values.push_back(metric.value);
    }
    if (scorers_.size() == 1) return values;
    std::vector<Values> by_kind(names_.size() - values.size());
    for (size_t i = 0; i < values.size(); ++i) by_kind[kinds_[i]].push_back(values[i]);
    values.insert(values.begin(), by_kind.size(), 0);
    std::ranges::transform(by_kind, values.begin(), Mean);
    return values;
  }

  /// Evidence::support of each of the names.
  Values Supports(const Problem& problem, const std::vector<Indices>& groups) const {
    Values supports(names_.size());
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const double own = SupportOf(names_[kinds_[i]].name, problem, tasks_[i], groups);
      double& of_mean = supports[kinds_[i]];
      of_mean = std::min(of_mean + own, static_cast<double>(groups.size()));
      supports[names_.size() - kinds_.size() + i] = own;
    }
    return supports;
  }

 private:
  Indices bags_;
  std::vector<Scorer> scorers_;
  std::vector<Estimate> names_;
  Indices kinds_;              ///< Which mean each task's metric goes into.
  std::vector<size_t> tasks_;  ///< Whose it is.
};

Values ColumnOf(const std::vector<Values>& rows, size_t column) {
  Values values;
  for (const Values& row : rows) {
    if (!std::isnan(row[column])) values.push_back(row[column]);
  }
  return values;
}

std::vector<Values> MeasureEach(const std::vector<Panel>& panels,
                                const Values& weight_of_bag = {}) {
  std::vector<Values> rows;
  rows.reserve(panels.size());
  for (const Panel& panel : panels) rows.push_back(panel.Measure(weight_of_bag));
  return rows;
}

/// The share of the trials' training bags that `is_scored`.
double ReuseOf(std::span<const Trial> trials, const std::vector<bool>& is_scored) {
  double reused = 0, all = 0;
  for (const Trial& trial : trials) {
    all += static_cast<double>(trial.training.size());
    for (const int64_t bag : trial.training) reused += is_scored[bag] ? 1 : 0;
  }
  return all > 0 ? reused / all : 0;
}

/// The repeats' means for each sample of the scored `groups`.
std::vector<Values> Resampled(const Cohort& data, const std::vector<Indices>& groups,
                              const std::vector<Panel>& repeats, int64_t samples, uint64_t seed,
                              const Notices& notices, const Ranks& ranks) {
  // A bag that is not drawn keeps a trace of weight, so that no sample lacks a class.
  constexpr double kTrace = 0x1p-30;
  std::vector<Values> means(groups.size() < 2 ? 0 : samples);
  const std::vector<size_t> turns = ranks.TurnsAmong(means.size());
  SideBySide(turns.size(), [&](size_t turn) {
    notices.ThrowIfStopped();
    const size_t sample = turns[turn];
    Generator generator(Generator(seed)() + sample);
    Values weights(data.size(), kTrace);
    for (size_t draw = 0; draw < groups.size(); ++draw) {
      for (const int64_t bag : groups[generator() % groups.size()]) ++weights[bag];
    }
    const std::vector<Values> rows = MeasureEach(repeats, weights);
    for (size_t m = 0; m < rows[0].size(); ++m) means[sample].push_back(Mean(ColumnOf(rows, m)));
  });
  ranks.ShareTurns(means.size(), [&](size_t sample, Parcel& parcel) { parcel(means[sample]); });
  return means;
}

}  // namespace

Trial Pooled(std::span<const Trial> trials) {
  Trial all;
  for (const Trial& trial : trials) {
    all.bags.insert(all.bags.end(), trial.bags.begin(), trial.bags.end());
    all.predictions.insert(all.predictions.end(), trial.predictions.begin(),
                           trial.predictions.end());
  }
  return all;
}

std::vector<Estimate> Estimates(const Problem& problem, std::span<const Trial> trials,
                                const Bootstrap& bootstrap, Notices& notices, const Ranks& ranks) {
  const size_t per_repeat = trials.size() / (trials.back().repeat + 1);
  std::vector<Values> by_fold;
  std::vector<Panel> repeats;
  std::vector<bool> is_scored(problem.data.size());
  int64_t scored = 0;
  for (size_t i = 0; i < trials.size(); ++i) {
    if (trials.size() > 1) by_fold.push_back(Panel(problem, trials[i]).Measure());
    if (i % per_repeat == 0) repeats.emplace_back(problem, Pooled(trials.subspan(i, per_repeat)));
    for (const int64_t bag : trials[i].bags) is_scored[bag] = true;
    scored += std::ssize(trials[i].bags);
  }
  const bool takes_long = scored * std::ssize(trials[0].predictions[0]) > kMostValuesSampled;
  if (takes_long && !bootstrap.samples)
    notices.Add("no_intervals", "confidence intervals would take long for so many predictions; ",
                Setting{"bootstrap", Text(kSamples)}, " asks for them");
  Indices order = problem.data.CanonicalOrder();
  std::erase_if(order, [&](int64_t bag) { return !is_scored[bag]; });
  const std::vector<Indices> groups = problem.data.GroupsOf(order);
  const Values supports = repeats[0].Supports(problem, groups);
  const double reuse = ReuseOf(trials, is_scored);
  const std::vector<Values> by_repeat = MeasureEach(repeats);
  const std::vector<Values> by_sample = Resampled(
      problem.data, groups, repeats, bootstrap.samples.value_or(takes_long ? 0 : kSamples),
      bootstrap.seed, notices, ranks);
  std::vector<Estimate> estimates = repeats[0].names();
  for (size_t m = 0; m < estimates.size(); ++m) {
    Estimate& estimate = estimates[m];
    estimate.mean = Mean(ColumnOf(by_repeat, m));
    estimate.fold_deviation = Deviation(ColumnOf(by_fold, m));
    estimate.repeat_deviation = Deviation(ColumnOf(by_repeat, m));
    std::tie(estimate.low, estimate.high) =
        ConfidenceInterval({estimate.name, estimate.mean}, ColumnOf(by_sample, m),
                           {static_cast<double>(groups.size()), supports[m], reuse,
                            static_cast<double>(repeats.size())});
  }
  return estimates;
}

}  // namespace sheaf::mil

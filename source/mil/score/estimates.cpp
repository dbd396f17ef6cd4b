#include "sheaf/mil/score/estimates.h"

#include <algorithm>
#include <tuple>

namespace sheaf::mil {
namespace {

using Values = std::vector<double>;

/// Measures all the tasks of a trial.
class Panel {
 public:
  Panel(const Problem& problem, const Trial& trial) : bags_(trial.bags) {
    for (size_t task = 0; task < problem.tasks.size(); ++task)
      scorers_.emplace_back(problem.tasks[task], OutcomesOf(problem, task, trial));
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

  /// SampleSizes::support of each of the names.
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

std::vector<Panel> PanelsOfRepeats(const Problem& problem, std::span<const Trial> trials) {
  std::vector<Panel> repeats;
  for (const Trial& repeat : Repeats(trials)) repeats.emplace_back(problem, repeat);
  return repeats;
}

std::vector<Values> MeasureEach(const std::vector<Panel>& panels,
                                const Values& weight_of_bag = {}) {
  std::vector<Values> rows;
  rows.reserve(panels.size());
  for (const Panel& panel : panels) rows.push_back(panel.Measure(weight_of_bag));
  return rows;
}

Values MeanOfEach(const std::vector<Panel>& panels, const Values& weight_of_bag) {
  const std::vector<Values> rows = MeasureEach(panels, weight_of_bag);
  Values means(rows[0].size());
  for (size_t m = 0; m < means.size(); ++m) means[m] = Mean(ColumnOf(rows, m));
  return means;
}

}  // namespace

std::vector<Estimate> Estimates(const Problem& problem, std::span<const Trial> trials,
                                const Bootstrap& bootstrap, Notices& notices, const Ranks& ranks) {
  std::vector<Values> by_fold;
  for (const Trial& trial : trials) {
    if (trials.size() > 1) by_fold.push_back(Panel(problem, trial).Measure());
  }
  const std::vector<Panel> repeats = PanelsOfRepeats(problem, trials);
  const Resampler resampler(problem.data, trials, bootstrap);
  if (!bootstrap.samples && bootstrap.SamplesFor(trials) == 0)
    notices.Add("no_intervals", "confidence intervals would take long for so many predictions; ",
                Setting{"bootstrap", Text(Bootstrap::kUsualSamples)}, " asks for them");
  const Values supports = repeats[0].Supports(problem, resampler.groups());
  const std::vector<Values> by_repeat = MeasureEach(repeats);
  const auto mean_of_repeats = [&](const Values& weights) { return MeanOfEach(repeats, weights); };
  const std::vector<Values> by_sample = resampler.Measure(mean_of_repeats, notices, ranks);
  std::vector<Estimate> estimates = repeats[0].names();
  for (size_t m = 0; m < estimates.size(); ++m) {
    Estimate& estimate = estimates[m];
    estimate.mean = Mean(ColumnOf(by_repeat, m));
    estimate.fold_deviation = Deviation(ColumnOf(by_fold, m));
    estimate.repeat_deviation = Deviation(ColumnOf(by_repeat, m));
    std::tie(estimate.low, estimate.high) =
        ConfidenceInterval({estimate.name, estimate.mean}, ColumnOf(by_sample, m),
                           resampler.SampleSizesOf(supports[m]));
  }
  return estimates;
}

std::vector<Comparison> Comparisons(const Problem& problem, std::span<const Trial> trials,
                                    std::span<const Trial> simpler, const Bootstrap& bootstrap,
                                    const Notices& notices, const Ranks& ranks) {
  if (simpler.empty()) return {};
  const std::vector<Panel> whole = PanelsOfRepeats(problem, trials),
                           others = PanelsOfRepeats(problem, simpler);
  const auto differences_of = [&](const Values& weights) {
    Values differences = MeanOfEach(whole, weights);
    std::ranges::transform(differences, MeanOfEach(others, weights), differences.begin(),
                           std::minus());
    return differences;
  };
  const Resampler resampler(problem.data, trials, bootstrap);
  const std::vector<Values> by_sample = resampler.Measure(differences_of, notices, ranks);
  const Values scores = MeanOfEach(others, {}), differences = differences_of({});
  std::vector<Comparison> comparisons;
  for (size_t m = 0; m < scores.size(); ++m) {
    const Estimate& named = whole[0].names()[m];
    // Only the whole model has a threshold.
    const bool is_alike = named.name == "accuracy" && trials[0].thresholds.empty();
    if (!is_alike && named.name != "auc" && named.name != "r2" && named.name != "c_index") continue;
    const double reach = resampler.SampleSizesOf(0).Reach() * Deviation(ColumnOf(by_sample, m));
    comparisons.push_back({named.name, named.task, scores[m], differences[m],
                           differences[m] - reach, differences[m] + reach});
  }
  return comparisons;
}

}  // namespace sheaf::mil

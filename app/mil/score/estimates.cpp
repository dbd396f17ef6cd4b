#include "mil/score/estimates.h"

#include <algorithm>

#include "mil/threads.h"

namespace mil {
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

 private:
  Indices bags_;
  std::vector<Scorer> scorers_;
  std::vector<Estimate> names_;
  Indices kinds_;  ///< Which mean each task's metric goes into.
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

/// The repeats' means for each sample of the scored `bags`.
std::vector<Values> Resampled(const Dataset& data, const Indices& bags,
                              const std::vector<Panel>& repeats, int64_t samples, uint64_t seed,
                              const Ranks& ranks) {
  std::vector<bool> is_scored(data.size());
  for (const int64_t bag : bags) is_scored[bag] = true;
  Indices order = data.CanonicalOrder();
  std::erase_if(order, [&](int64_t bag) { return !is_scored[bag]; });
  const std::vector<Indices> groups = data.GroupsOf(order);
  std::vector<Values> means(groups.size() < 2 ? 0 : samples);
  const std::vector<size_t> turns = ranks.TurnsAmong(means.size());
  SideBySide(turns.size(), [&](size_t turn) {
    const size_t sample = turns[turn];
    sheaf::Generator generator(sheaf::Generator(seed)() + sample);
    Values weights(data.size());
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
                                const Bootstrap& bootstrap, std::ostream& notes,
                                const Ranks& ranks) {
  const size_t per_repeat = trials.size() / (trials.back().repeat + 1);
  std::vector<Values> by_fold;
  std::vector<Panel> repeats;
  Indices bags;
  for (size_t i = 0; i < trials.size(); ++i) {
    if (trials.size() > 1) by_fold.push_back(Panel(problem, trials[i]).Measure());
    if (i % per_repeat == 0) repeats.emplace_back(problem, Pooled(trials.subspan(i, per_repeat)));
    bags.insert(bags.end(), trials[i].bags.begin(), trials[i].bags.end());
  }
  const bool takes_long =
      std::ssize(bags) * std::ssize(trials[0].predictions[0]) > kMostValuesSampled;
  if (takes_long && !bootstrap.samples)
    notes << "confidence intervals would take long for so many predictions; --bootstrap 1000 asks "
             "for them\n";
  const std::vector<Values> by_repeat = MeasureEach(repeats);
  const std::vector<Values> by_sample =
      Resampled(problem.data, bags, repeats, bootstrap.samples.value_or(takes_long ? 0 : kSamples),
                bootstrap.seed, ranks);
  std::vector<Estimate> estimates = repeats[0].names();
  for (size_t m = 0; m < estimates.size(); ++m) {
    Estimate& estimate = estimates[m];
    estimate.mean = Mean(ColumnOf(by_repeat, m));
    estimate.fold_deviation = Deviation(ColumnOf(by_fold, m));
    estimate.repeat_deviation = Deviation(ColumnOf(by_repeat, m));
    const Values sampled = ColumnOf(by_sample, m);
    if (sampled.empty()) continue;
    const sheaf::XTensor values = sheaf::FromVector(sampled, {std::ssize(sampled)});
    estimate.low = ReduceQuantile(values, 0.025).Item<double>();
    estimate.high = ReduceQuantile(values, 0.975).Item<double>();
  }
  return estimates;
}

}  // namespace mil

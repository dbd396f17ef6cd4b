#include "sheaf/mil/score/findings.h"

#include <algorithm>
#include <map>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// For each bag, the one that stands for those of its group with the same labels.
Indices DelegatesOf(const Problem& problem) {
  const Cohort& data = problem.data;
  Indices delegates(data.size());
  for (const Indices& group : data.GroupsOf(data.CanonicalOrder())) {
    std::map<std::vector<double>, int64_t> first_with;
    for (const int64_t bag : group) {
      std::vector<double> labels = {!problem.events.empty() && problem.events[bag] ? 1.0 : 0.0};
      for (const std::vector<double>& targets : problem.targets) labels.push_back(targets[bag]);
      delegates[bag] = first_with.emplace(labels, bag).first->second;
    }
  }
  return delegates;
}

/// The trials with one mean prediction for each delegate.
std::vector<Trial> OfDelegates(const Problem& problem, std::span<const Trial> trials) {
  const Indices delegates = DelegatesOf(problem);
  std::vector<Trial> merged;
  for (const Trial& trial : trials) {
    std::map<int64_t, Indices> members;
    for (int64_t i = 0; i < std::ssize(trial.bags); ++i)
      members[delegates[trial.bags[i]]].push_back(i);
    Trial& means = merged.emplace_back();
    means.repeat = trial.repeat;
    for (const int64_t bag : trial.training) means.training.push_back(delegates[bag]);
    for (const auto& [delegate, positions] : members) {
      means.Add(trial, positions[0]);
      means.bags.back() = delegate;
      for (size_t output = 0; output < trial.predictions[0].size(); ++output) {
        std::vector<double> values;
        for (const int64_t i : positions) values.push_back(trial.predictions[i][output]);
        // The sum must not depend on the order of the file.
        std::ranges::sort(values);
        means.predictions.back()[output] = Mean(values);
      }
    }
  }
  return merged;
}

int64_t DistinctBagsOf(std::span<const Trial> trials) {
  std::set<int64_t> bags;
  for (const Trial& trial : trials) bags.insert(trial.bags.begin(), trial.bags.end());
  return std::ssize(bags);
}

Subset SubsetOf(std::string name, const Problem& problem, std::span<const Trial> trials,
                const Bootstrap& bootstrap) {
  Notices unheard;
  return {std::move(name), DistinctBagsOf(trials), Estimates(problem, trials, bootstrap, unheard)};
}

std::vector<Subset> ScoresOfStrata(const Problem& problem, std::span<const Trial> trials,
                                   const Bootstrap& bootstrap) {
  const Cohort& data = problem.data;
  const std::vector<Trial> repeats = Repeats(trials);
  std::set<std::pair<double, std::string>> strata;
  for (const int64_t bag : repeats[0].bags) {
    const std::string& name = data.bags[bag].stratum;
    const double number = ParseNumber(name).value_or(NAN);
    strata.emplace(std::isnan(number) ? INFINITY : number, name);
  }
  std::vector<Subset> subsets;
  for (const auto& [number, name] : strata) {
    std::vector<Trial> parts;
    for (const Trial& repeat : repeats) {
      Trial& part = parts.emplace_back(Trial{repeat.repeat, {}, {}, repeat.training});
      for (size_t i = 0; i < repeat.bags.size(); ++i) {
        if (data.bags[repeat.bags[i]].stratum == name) part.Add(repeat, i);
      }
    }
    subsets.push_back(SubsetOf(name, problem, parts, bootstrap));
  }
  return subsets;
}

}  // namespace

Findings::Findings(const Problem& asked, std::span<const Trial> folds, const Bootstrap& drawing,
                   std::vector<Estimate> overall)
    : problem(asked), trials(folds), bootstrap(drawing), estimates(std::move(overall)) {
  // Where the whole has no intervals, its parts get none either.
  bootstrap.samples = bootstrap.SamplesFor(trials);
  const std::vector<Trial> merged = OfDelegates(problem, trials);
  if (DistinctBagsOf(merged) < DistinctBagsOf(trials))
    groups = SubsetOf("", problem, merged, bootstrap);
  if (problem.data.schema.columns.stratum != Columns::kNone)
    strata = ScoresOfStrata(problem, trials, bootstrap);
  if (problem.tasks[0].is_survival)
    risks.emplace(problem, Repeats(merged)[0],
                  SampleSizes{.reuse = ReuseOf(problem.data, trials)}.Inflation());
}

std::vector<double> Findings::ThresholdsOf(size_t task) const {
  std::vector<double> thresholds;
  for (const Trial& trial : trials) {
    if (const Threshold threshold = trial.ThresholdOf(0, task)) thresholds.push_back(*threshold);
  }
  return thresholds;
}

}  // namespace sheaf::mil

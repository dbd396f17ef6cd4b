#include "mil/score/folds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "mil/data/numbers.h"
#include "mil/data/split.h"

namespace mil {
namespace {

Folds SplitAsFold(const Problem& problem) {
  const Dataset& data = problem.data;
  Folds folds{{""}, Indices(data.size(), Folds::kNeverHeldOut)};
  Indices training;
  for (int64_t b = 0; b < data.size(); ++b) {
    if (PartNamed(data.bags[b].fold) == Part::Training) {
      training.push_back(b);
    } else {
      folds.of_bag[b] = 0;
      folds.names[0] = data.bags[b].fold;
    }
  }
  if (training.empty() || std::ssize(training) == data.size())
    Place{data.path}.Refuse("a split needs bags with rows both to train on and to score");
  const std::vector<int64_t> sizes = problem.ClassSizes(training);
  if (const auto none = std::ranges::find(sizes, 0); none != sizes.end())
    Place{data.path}.Refuse("class ", Quoted(problem.task.classes[none - sizes.begin()]),
                            " has no bag marked train");
  return folds;
}

Folds GivenFolds(const Dataset& data) {
  // Numbers are sorted as numbers.
  std::map<std::pair<std::optional<double>, std::string>, Indices> members;
  for (int64_t b = 0; b < data.size(); ++b)
    members[{ParseNumber(data.bags[b].fold), data.bags[b].fold}].push_back(b);
  if (members.size() < 2) Place{data.path}.Refuse("--fold-column holds only one fold");
  Folds folds{{}, Indices(data.size())};
  for (const auto& [key, bags] : members) {
    for (const int64_t bag : bags) folds.of_bag[bag] = std::ssize(folds.names);
    folds.names.push_back(key.second);
  }
  return folds;
}

/// Each bag's class, or for a regression which of a few bands of equal size its value is in.
Indices Strata(const Problem& problem, Indices order, int64_t folds) {
  constexpr int64_t kMostBands = 10;
  const int64_t bands = std::clamp<int64_t>(std::ssize(order) / folds, 1, kMostBands);
  SortBy(order, [&](int64_t a, int64_t b) { return problem.targets[a] < problem.targets[b]; });
  Indices strata(order.size());
  for (int64_t rank = 0; rank < std::ssize(order); ++rank)
    strata[order[rank]] = problem.task.is_regression() ? rank * bands / std::ssize(order)
                                                       : std::llround(problem.targets[order[rank]]);
  return strata;
}

Folds DrawnFolds(const Problem& problem, int64_t count, sheaf::Generator& generator) {
  const Dataset& data = problem.data;
  const bool is_grouped = data.schema.columns.has(kGroup);
  const Indices order = data.CanonicalOrder();
  std::vector<Indices> groups;
  std::map<std::string, size_t> position;
  for (const int64_t bag : order) {
    const size_t at = is_grouped
                          ? position.emplace(data.bags[bag].group, groups.size()).first->second
                          : groups.size();
    groups.resize(std::max(groups.size(), at + 1));
    groups[at].push_back(bag);
  }
  if (count > std::ssize(groups))
    Place{data.path}.Refuse(count, " folds are more than the ", groups.size(),
                            is_grouped ? " groups" : " bags", "; lower --folds");
  Indices turns = Count(std::ssize(groups));
  std::shuffle(turns.begin(), turns.end(), generator);
  SortBy(turns, [&](int64_t a, int64_t b) { return groups[a].size() > groups[b].size(); });

  // Largest first, each group goes to the fold with the least of what it brings; then the smallest.
  const Indices strata = Strata(problem, order, count);
  std::vector<double> totals(*std::ranges::max_element(strata) + 1);
  for (const int64_t stratum : strata) ++totals[stratum];
  std::vector<std::vector<double>> held(count, std::vector<double>(totals.size()));
  Indices sizes(count);
  const Indices choices = Count(count);
  Folds folds{{}, Indices(data.size())};
  for (const int64_t turn : turns) {
    const Indices& group = groups[turn];
    const int64_t best = std::ranges::min(choices, {}, [&](int64_t fold) {
      double crowding = 0;
      for (const int64_t bag : group)
        crowding += held[fold][strata[bag]] / std::pow(totals[strata[bag]], 2);
      return std::pair(crowding, sizes[fold]);
    });
    for (const int64_t bag : group) {
      folds.of_bag[bag] = best;
      ++held[best][strata[bag]];
      ++sizes[best];
    }
  }
  for (const int64_t fold : choices) folds.names.push_back(std::to_string(fold + 1));
  return folds;
}

void CheckClassesAreSpread(const Problem& problem, const Folds& folds) {
  std::vector<std::set<int64_t>> folds_of_class(problem.task.classes.size());
  for (int64_t bag = 0; bag < problem.data.size(); ++bag)
    folds_of_class[std::llround(problem.targets[bag])].insert(folds.of_bag[bag]);
  for (size_t c = 0; c < folds_of_class.size(); ++c) {
    if (folds_of_class[c].size() > 1) continue;
    Place{problem.data.path}.Refuse("class ", Quoted(problem.task.classes[c]),
                                    " lies in one fold, which could not learn it from the others; "
                                    "each class needs two bags, in different groups and folds");
  }
}

}  // namespace

Folds MakeFolds(const Problem& problem, int64_t count, sheaf::Generator& generator) {
  if (HasSplit(problem.data)) return SplitAsFold(problem);
  Folds folds = problem.data.schema.columns.has(kFold) ? GivenFolds(problem.data)
                                                       : DrawnFolds(problem, count, generator);
  if (!problem.task.is_regression()) CheckClassesAreSpread(problem, folds);
  return folds;
}

}  // namespace mil

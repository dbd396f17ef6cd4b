#include "sheaf/mil/score/folds.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// With several labels, one that is rare is let pass: the others can still be learnt.
void CheckIsLearnable(const Problem& problem, const Indices& training, const char* fault) {
  const Place place{problem.data.path};
  const auto is_seen = [&](int64_t bag) { return problem.events[bag]; };
  if (problem.tasks[0].is_survival && std::ranges::none_of(training, is_seen))
    place.Refuse("the class of bags with an event ", fault);
  const std::vector<int64_t> sizes = problem.ClassSizes(0, training);
  if (const auto none = std::ranges::find(sizes, 0);
      none != sizes.end() && problem.tasks.size() == 1)
    place.Refuse("class ", Quoted(problem.tasks[0].classes[none - sizes.begin()]), ' ', fault);
}

Fold SplitAsFold(const Problem& problem, const Indices& order, size_t split) {
  const Cohort& data = problem.data;
  Fold fold{data.splits[split]};
  for (const int64_t bag : order) {
    const Part part = data.bags[bag].parts[split];
    if (part != Part::Unused)
      (part == Part::Training ? fold.training
       : part == Part::Test   ? fold.scored
                              : fold.validation)
          .push_back(bag);
  }
  CheckIsLearnable(problem, fold.training,
                   Text("has no bag marked train in the split ", Quoted(fold.name)).c_str());
  return fold;
}

/// Each fold scores its own of `bags`, and trains on the others.
void Deal(const Indices& bags, const Indices& fold_of_bag, std::vector<Fold>& folds) {
  for (int64_t f = 0; f < std::ssize(folds); ++f) {
    for (const int64_t bag : bags)
      (fold_of_bag[bag] == f ? folds[f].scored : folds[f].training).push_back(bag);
  }
}

std::vector<Fold> GivenFolds(const Cohort& data, const Indices& order) {
  // Numbers are sorted as numbers.
  std::map<std::pair<std::optional<double>, std::string>, Indices> members;
  for (const int64_t b : order)
    members[{ParseNumber(data.bags[b].fold), data.bags[b].fold}].push_back(b);
  if (members.size() < 2) Place{data.path}.Refuse(Setting{"fold_column"}, " holds only one fold");
  std::vector<Fold> folds;
  Indices fold_of_bag(data.size());
  for (const auto& [key, bags] : members) {
    for (const int64_t bag : bags) fold_of_bag[bag] = std::ssize(folds);
    folds.push_back({key.second});
  }
  Deal(order, fold_of_bag, folds);
  return folds;
}

/// Each bag's rarest class. Without classes, which of a few bands of equal size its value is in,
/// with those of events and of censored times apart.
Indices Strata(const Problem& problem, Indices bags, int64_t folds) {
  constexpr int64_t kMostBands = 10;
  Indices strata(problem.data.size()), rarest(strata.size(), INT64_MAX);
  if (std::ranges::any_of(problem.tasks, &Task::has_classes)) {
    for (size_t task = 0; task < problem.tasks.size(); ++task) {
      const Indices sizes = problem.ClassSizes(task, bags);
      const int64_t first = FirstOutput(problem.tasks, task);
      for (const int64_t bag : sizes.empty() ? Indices() : bags) {
        const int64_t label = std::llround(problem.targets[task][bag]);
        if (sizes[label] >= rarest[bag]) continue;
        rarest[bag] = sizes[label];
        strata[bag] = first + label;
      }
    }
    return strata;
  }
  const int64_t kinds = problem.events.empty() ? 1 : 2;
  const int64_t bands =
      std::clamp<int64_t>(std::ssize(bags) / folds / kinds / kinds, 1, kMostBands);
  SortBy(bags, [&](int64_t a, int64_t b) { return problem.targets[0][a] < problem.targets[0][b]; });
  for (int64_t rank = 0; rank < std::ssize(bags); ++rank)
    strata[bags[rank]] =
        rank * bands / std::ssize(bags) + (kinds == 2 && problem.events[bags[rank]] ? bands : 0);
  return strata;
}

}  // namespace

std::vector<Fold> DrawFolds(const Problem& problem, const Indices& bags, int64_t count,
                            Generator& generator) {
  const std::vector<Indices> groups = problem.data.GroupsOf(bags);
  count = std::min(count, std::ssize(groups));
  Indices turns = Count(std::ssize(groups));
  std::shuffle(turns.begin(), turns.end(), generator);
  SortBy(turns, [&](int64_t a, int64_t b) { return groups[a].size() > groups[b].size(); });

  // Largest first, each group goes to the fold with the least of what it brings; then the smallest.
  const Indices strata = Strata(problem, bags, count);
  std::vector<double> totals(*std::ranges::max_element(strata) + 1);
  for (const int64_t bag : bags) ++totals[strata[bag]];
  std::vector<std::vector<double>> held(count, std::vector<double>(totals.size()));
  Indices sizes(count), fold_of_bag(problem.data.size());
  const Indices choices = Count(count);
  for (const int64_t turn : turns) {
    const Indices& group = groups[turn];
    const int64_t best = std::ranges::min(choices, {}, [&](int64_t fold) {
      double crowding = 0;
      for (const int64_t bag : group)
        crowding += held[fold][strata[bag]] / std::pow(totals[strata[bag]], 2);
      return std::pair(crowding, sizes[fold]);
    });
    for (const int64_t bag : group) {
      fold_of_bag[bag] = best;
      ++held[best][strata[bag]];
      ++sizes[best];
    }
  }
  std::vector<Fold> folds;
  for (const int64_t fold : choices) folds.push_back({std::to_string(fold + 1)});
  Deal(bags, fold_of_bag, folds);
  return folds;
}

std::vector<Fold> MakeFolds(const Problem& problem, int64_t count, Generator& generator) {
  const Cohort& data = problem.data;
  const Indices order = data.CanonicalOrder();
  std::vector<Fold> folds;
  for (size_t split = 0; split < data.splits.size(); ++split) {
    Fold& fold = folds.emplace_back(SplitAsFold(problem, order, split));
    if (fold.scored.empty()) std::swap(fold.scored, fold.validation);
  }
  if (!folds.empty()) return folds;
  const bool are_given = data.schema.columns.has(kFold);
  folds = are_given ? GivenFolds(data, order) : DrawFolds(problem, order, count, generator);
  if (!are_given && std::ssize(folds) < count)
    Place{data.path}.Refuse(
        count, " folds are more than the ", folds.size(),
        std::ssize(folds) < data.size() ? " groups" : " bags", "; lower ", Setting{"folds"},
        data.groups_are_found ? Text(", or if they are no groups pass ", Setting{"no_groups"})
                              : "");
  for (const Fold& fold : folds)
    CheckIsLearnable(problem, fold.training,
                     "lies in one fold, which could not learn it from the others; each class needs "
                     "two bags, in different groups and folds");
  return folds;
}

Fold WholeFold(const Problem& problem) {
  const Indices order = problem.data.CanonicalOrder();
  return problem.data.splits.empty() ? Fold{"", order} : SplitAsFold(problem, order, 0);
}

void DrawValidation(const Problem& problem, uint64_t seed, Fold& fold) {
  constexpr int64_t kParts = 5;
  if (!fold.validation.empty()) return;
  Generator generator(seed ^ 0x76616c);
  const std::vector<Fold> parts = DrawFolds(problem, fold.training, kParts, generator);
  if (parts.size() < 2)
    Place{problem.data.path}.Refuse(
        "validation needs two groups or bags to train on, or bags marked val");
  // The first parts get the largest groups, and any class that has only one bag.
  fold.training = parts.back().training;
  fold.validation = parts.back().scored;
  CheckIsLearnable(problem, fold.training, "has too few bags to validate on some");
}

}  // namespace sheaf::mil

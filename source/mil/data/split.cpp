#include "sheaf/mil/data/split.h"

#include <algorithm>
#include <map>

#include "sheaf/mil/data/forest.h"

namespace sheaf::mil {
namespace {

/// A bag whose `fold_of` is empty is in none.
void CheckGroupsAreWhole(const Cohort& data, const std::string& where,
                         const std::function<std::string(const Bag&)>& fold_of) {
  std::map<std::string, const Bag*> first_of_group;
  for (const Bag& bag : data.bags) {
    if (bag.group.empty() || fold_of(bag).empty()) continue;
    const Bag& other = *first_of_group.emplace(bag.group, &bag).first->second;
    if (fold_of(other) != fold_of(bag))
      data.PlaceOf(bag).Refuse("group ", Quoted(bag.group), " is in ", where, ' ',
                               Quoted(fold_of(bag)), " here, but in ", Quoted(fold_of(other)), ' ',
                               WhereIs(other), "; correct that, or ",
                               data.groups_are_found ? "pass " : "leave out ",
                               Setting{data.groups_are_found ? "no_groups" : "group_column"});
  }
}

void SplitByFolds(Cohort& data) {
  const auto has_part = [](const Bag& bag) { return PartNamed(bag.fold).has_value(); };
  const auto with = std::ranges::find_if(data.bags, has_part);
  const auto without = std::ranges::find_if_not(data.bags, has_part);
  if (with == data.bags.end()) return CheckGroupsAreWhole(data, "fold", &Bag::fold);
  if (without != data.bags.end()) {
    data.PlaceOf(*without).Refuse("the fold is ", Quoted(without->fold), " here, but ",
                                  Quoted(with->fold), ' ', WhereIs(*with),
                                  "; mark every bag as train, val or test, or none");
  }
  data.splits = {TitleOf(data.schema.columns, data.schema.columns.roles[kFold])};
  for (Bag& bag : data.bags) bag.parts = {*PartNamed(bag.fold)};
}

bool HasPart(const Cohort& data, size_t split, Part part) {
  return std::ranges::any_of(
      data.bags, [&](const Bag& bag) { return bag.size != 0 && bag.parts[split] == part; });
}

}  // namespace

std::optional<Part> PartNamed(std::string_view name) {
  const std::string word = Lower(name);
  if (word == "train" || word == "training") return Part::Training;
  if (word == "val" || word == "valid" || word == "validation" || word == "dev")
    return Part::Validation;
  if (word == "test" || word == "testing" || word == "holdout") return Part::Test;
  return std::nullopt;
}

const char* NameOf(Part part) {
  return std::array{"", "train", "val", "test"}[static_cast<int>(part)];
}

void SettleSplits(Cohort& data) {
  if (data.schema.columns.has(kFold)) SplitByFolds(data);
  for (size_t split = 0; split < data.splits.size(); ++split) {
    if (FollowsTime(data, split)) continue;
    CheckGroupsAreWhole(data, Text("split ", Quoted(data.splits[split]), "'s part"),
                        [&](const Bag& bag) { return NameOf(bag.parts[split]); });
  }
}

Part ScoredPart(const Cohort& data, size_t split) {
  return HasPart(data, split, Part::Test) || !HasPart(data, split, Part::Validation)
             ? Part::Test
             : Part::Validation;
}

void KeepBags(Cohort& data, const Uses& uses, Notices& notices) {
  const Place place{data.path};
  const bool takes_several = uses.trains && uses.scores;
  SettleSplits(data);
  const std::string otherwise =
      data.splits_are_found ? Text("; to use every bag, pass ", Setting{"no_splits"}) : "";
  if (data.splits.empty()) {
    if (takes_several || !data.schema.columns.has(kFold)) return;
    place.Refuse(Setting{"fold_column"}, " holds folds such as ", Quoted(data.bags[0].fold),
                 ", which only cv can use; write train, val and test there, or to use every bag "
                 "pass ",
                 Setting{"ignore_column"}, " instead");
  }
  if (data.splits.size() > 1 && !takes_several)
    place.Refuse("there are ", data.splits.size(),
                 " splits, and only cv can use more than one; give one with ",
                 Setting{data.schema.columns.splits.empty() ? "splits" : "split_column"},
                 otherwise);
  std::set<Part> used;
  for (size_t split = 0; split < data.splits.size(); ++split) {
    std::set<Part> parts;
    if (uses.trains) parts.insert(Part::Training);
    if (uses.scores) parts.insert(ScoredPart(data, split));
    for (const Part part : parts) {
      if (!HasPart(data, split, part))
        place.Refuse("the split ", Quoted(data.splits[split]), " marks no bag as ", NameOf(part),
                     otherwise);
    }
    if (data.schema.columns.has(kGroup) && FollowsTime(data, split))
      notices.Add(
          "splits", "the split ", Quoted(data.splits[split]),
          " follows time, so a group's earlier samples may be trained on and its later ones "
          "scored");
    if (parts.contains(Part::Validation))
      notices.Add(
          "splits", "the split ", Quoted(data.splits[split]),
          " has no test bags, so those marked val are scored, and nothing is chosen on them");
    if (uses.validates && HasPart(data, split, Part::Validation)) parts.insert(Part::Validation);
    for (Bag& bag : data.bags) {
      if (!parts.contains(bag.parts[split])) bag.parts[split] = Part::Unused;
    }
    used.merge(parts);
  }
  std::string names;
  for (const Part part : used) names += Text(names.empty() ? "" : " or ", NameOf(part));
  const size_t others = std::erase_if(data.bags, [](const Bag& bag) {
    return std::ranges::count(bag.parts, Part::Unused) == std::ssize(bag.parts);
  });
  notices.Add("splits", "the ", data.size(), " bags marked ", names, " are used, and ", others,
              " others are not");
}

}  // namespace sheaf::mil

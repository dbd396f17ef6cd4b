#include "mil/data/split.h"

#include <algorithm>
#include <map>

namespace mil {
namespace {

constexpr std::array<const char*, 3> kPartNames = {"train", "val", "test"};

void CheckGroupsAreWhole(const Dataset& data) {
  std::map<std::string, const Bag*> first_of_group;
  for (const Bag& bag : data.bags) {
    const Bag& other = *first_of_group.emplace(bag.group, &bag).first->second;
    if (!bag.group.empty() && other.fold != bag.fold)
      data.PlaceOf(bag).Refuse("group ", Quoted(bag.group), " is in fold ", Quoted(bag.fold),
                               " here, but in ", Quoted(other.fold), " on line ", other.line,
                               "; correct that, or leave out --group-column");
  }
}

bool HasPart(const Dataset& data, Part part) {
  return std::ranges::any_of(data.bags,
                             [&](const Bag& bag) { return PartNamed(bag.fold) == part; });
}

Part ScoredPart(const Dataset& data) {
  return HasPart(data, Part::Test) || !HasPart(data, Part::Validation) ? Part::Test
                                                                       : Part::Validation;
}

void KeepParts(Dataset& data, std::initializer_list<Part> parts, std::ostream& notes) {
  const Place place{data.path};
  if (!HasSplit(data)) {
    place.Refuse("--fold-column holds folds such as ", Quoted(data.bags[0].fold),
                 ", which only cv can use; write train, val and test there, or to use every bag "
                 "pass --ignore-column instead");
  }
  std::string names;
  for (const Part part : parts) {
    const char* name = kPartNames[static_cast<int>(part)];
    if (!HasPart(data, part)) place.Refuse("--fold-column marks no bag as ", name);
    names += Text(names.empty() ? "" : " or ", name);
  }
  const size_t others = std::erase_if(data.bags, [&](const Bag& bag) {
    return std::ranges::count(parts, PartNamed(bag.fold)) == 0;
  });
  notes << "the " << data.size() << " bags marked " << names << " are used, and " << others
        << " others are not\n";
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

bool HasSplit(const Dataset& data) {
  if (!data.schema.columns.has(kFold)) return false;
  CheckGroupsAreWhole(data);
  const auto has_part = [](const Bag& bag) { return PartNamed(bag.fold).has_value(); };
  const auto with = std::ranges::find_if(data.bags, has_part);
  const auto without = std::ranges::find_if_not(data.bags, has_part);
  if (with != data.bags.end() && without != data.bags.end()) {
    data.PlaceOf(*without).Refuse("the fold is ", Quoted(without->fold), " here, but ",
                                  Quoted(with->fold), " on line ", with->line,
                                  "; mark every bag as train, val or test, or none");
  }
  return with != data.bags.end();
}

void KeepBagsToTrain(Dataset& data, std::ostream& notes) {
  if (data.schema.columns.has(kFold)) KeepParts(data, {Part::Training}, notes);
}

void KeepBagsToScore(Dataset& data, std::ostream& notes) {
  if (data.schema.columns.has(kFold)) KeepParts(data, {ScoredPart(data)}, notes);
}

void KeepBagsToCrossValidate(Dataset& data, std::ostream& notes) {
  if (HasSplit(data)) KeepParts(data, {Part::Training, ScoredPart(data)}, notes);
}

}  // namespace mil

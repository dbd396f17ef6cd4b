#include "mil/data/doubts.h"

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "mil/data/numbers.h"

namespace mil {
namespace {

constexpr size_t kMostNamed = 20;

using Names = std::vector<std::string>;

std::string Listed(const Names& items, const char* between) {
  std::string list;
  for (size_t i = 0; i < std::min(items.size(), kMostNamed); ++i)
    list += (i == 0 ? "" : between) + items[i];
  return items.size() > kMostNamed ? Text(list, between, items.size() - kMostNamed, " more") : list;
}

/// Sorts distinct names by a key, to find those that share one.
class Sets {
 public:
  void Add(const std::string& key, std::string_view name) {
    const auto [first, is_new] = first_.emplace(key, name);
    if (is_new) return;
    Names& names = shared_[key];
    if (names.empty()) names.push_back(Quoted(first->second));
    names.push_back(Quoted(name));
  }

  Names Shared() const {
    Names sets;
    for (const auto& set : shared_) sets.push_back(Listed(set.second, " and "));
    return sets;
  }

 private:
  std::unordered_map<std::string, std::string_view> first_;
  std::map<std::string, Names> shared_;
};

void AddSpeltAlike(const Dataset& data,
                   const std::function<const std::string&(const Bag&)>& name_of, Names& found) {
  std::unordered_set<std::string_view> distinct;
  Sets sets;
  for (const Bag& bag : data.bags) {
    const std::string& name = name_of(bag);
    if (distinct.insert(name).second) sets.Add(LooseKey(name), name);
  }
  for (const std::string& set : sets.Shared()) found.push_back(set);
}

}  // namespace

std::vector<std::string> DoubtsAbout(const Dataset& data) {
  Names empty, blank;
  Sets copies;
  for (const Bag& bag : data.bags) {
    if (bag.size == 0) {
      empty.push_back(Quoted(bag.name));
    } else if (!bag.contents.has_values) {
      blank.push_back(Quoted(bag.name));
    } else {
      copies.Add(std::to_string(bag.contents.digest), bag.name);
    }
  }
  std::vector<std::string> doubts;
  const auto add = [&](const std::string& doubt, const Names& names, const char* between) {
    if (!names.empty()) doubts.push_back(Text(doubt, ": ", Listed(names, between)));
  };
  add("these bags have no rows, and are neither trained on nor predicted", empty, ", ");
  add("these bags have only missing values, so their predictions say nothing of them", blank, ", ");
  add("these bags have the same rows, so one may be tested after training on another",
      copies.Shared(), "; ");
  std::map<std::string, Names> alike;
  AddSpeltAlike(data, &Bag::name, alike["bags"]);
  for (size_t label = 0; label < data.bags[0].labels.size(); ++label)
    AddSpeltAlike(
        data, [&](const Bag& bag) -> auto& { return bag.labels[label]; }, alike["labels"]);
  AddSpeltAlike(data, &Bag::group, alike["groups"]);
  AddSpeltAlike(data, &Bag::fold, alike["folds"]);
  for (const auto& feature : data.schema.categories) {
    Sets sets;
    for (const std::string& name : feature.second) sets.Add(LooseKey(name), name);
    for (const std::string& set : sets.Shared()) alike["categories"].push_back(set);
  }
  for (const auto& [kind, names] : alike)
    add("these names differ only in spelling, and are read as different " + kind, names, "; ");
  return doubts;
}

}  // namespace mil

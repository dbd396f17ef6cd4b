#include "mil/data/doubts.h"

#include <map>
#include <unordered_map>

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

Names SpeltAlike(const Dataset& data, std::string Bag::*name) {
  std::unordered_map<std::string, std::string_view> distinct;
  Sets sets;
  for (const Bag& bag : data.bags) {
    if (distinct.try_emplace(bag.*name).second) sets.Add(LooseKey(bag.*name), bag.*name);
  }
  return sets.Shared();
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
  for (const auto& [name, kind] : {std::pair(&Bag::name, "bags"),
                                   {&Bag::label, "labels"},
                                   {&Bag::group, "groups"},
                                   {&Bag::fold, "folds"}}) {
    add(Text("these names differ only in spelling, and are read as different ", kind),
        SpeltAlike(data, name), "; ");
  }
  return doubts;
}

}  // namespace mil

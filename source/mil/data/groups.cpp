#include "sheaf/mil/data/groups.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "sheaf/mil/data/forest.h"
#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// Minus the logarithm of the chance that two of a table's rows are the same, if its features were
/// independent.
double SurpriseOfARow(const Cohort& data) {
  constexpr size_t kSample = 500;
  std::map<uint64_t, const Bag*> by_digest;
  for (const Bag& bag : data.bags) by_digest.emplace(bag.contents.digest, &bag);
  Indices sample;
  for (const auto& [digest, bag] : by_digest) {
    if (sample.size() < kSample) sample.insert(sample.end(), bag->rows.begin(), bag->rows.end());
  }
  const size_t step = sample.size() / kSample + 1;
  const Instances rows(data.table);
  double surprise = 0;
  for (int64_t f = 0; f < data.width(); ++f) {
    std::map<float, double> counts;
    double all = 0, same = 0;
    for (size_t i = 0; i < sample.size(); i += step, ++all) {
      const float value = rows[sample[i]][f];
      same += 2 * counts[std::isnan(value) ? INFINITY : value]++ + 1;
    }
    surprise += std::log(all * all / same);
  }
  return surprise;
}

/// The same for all the rows of each of `bags`.
std::vector<double> SurprisesOfRows(const Cohort& data, const Indices& bags) {
  const double of_row = SurpriseOfARow(data);
  std::vector<double> surprises;
  for (const int64_t bag : bags) surprises.push_back(SurpriseOfList(data.bags[bag].size, of_row));
  return surprises;
}

/// Bags that hold only a few bits are the same by chance. Keeping them together is safe while they
/// are few, but it would leave too few groups when they are many, and a given split may well part
/// them.
void ForgetChanceCopies(const Cohort& data, std::vector<Indices>& copies) {
  constexpr double kSurprise = 3;
  int64_t repeats = 0;
  for (const Indices& set : copies) repeats += std::ssize(set) - 1;
  if (4 * repeats <= data.size() && data.splits.empty() && !data.schema.columns.has(kFold)) return;
  Indices firsts;
  for (const Indices& set : copies) firsts.push_back(set[0]);
  const std::vector<double> surprises =
      data.is_table() ? SurprisesOfRows(data, firsts) : SurprisesOfTrees(data, firsts);
  const auto bags = static_cast<double>(data.size());
  for (size_t i = 0; i < copies.size(); ++i) {
    if (surprises[i] < kSurprise + std::log(bags * bags / 2)) copies[i].clear();
  }
  std::erase(copies, Indices());
}

/// The sets of two or more bags that share a key.
std::vector<Indices> SetsSharing(const Cohort& data,
                                 const std::function<std::string(const Bag&)>& key_of) {
  std::map<std::string, Indices> by_key;
  for (int64_t bag = 0; bag < data.size(); ++bag) by_key[key_of(data.bags[bag])].push_back(bag);
  std::vector<Indices> sets;
  for (auto& [key, set] : by_key) {
    if (!key.empty() && set.size() > 1) sets.push_back(std::move(set));
  }
  return sets;
}

/// Joins each set, and lists them.
std::string JoinSets(Cohort& data, const std::vector<Indices>& sets, const char* prefix) {
  std::vector<std::string> keys(data.size()), listed;
  for (const Indices& set : sets) {
    std::vector<std::string> names;
    for (const int64_t bag : set) {
      keys[bag] = prefix + data.bags[set[0]].name;
      names.push_back(Quoted(data.bags[bag].name));
    }
    listed.push_back(Listed(names, " and "));
  }
  JoinGroups(data, [&](int64_t bag) { return keys[bag]; });
  return Listed(listed, "; ");
}

}  // namespace

void JoinGroups(Cohort& data, const std::function<std::string(int64_t bag)>& key_of) {
  data.groups_are_found = true;
  Indices parents = Count(data.size());
  const auto root_of = [&](int64_t bag) {
    while (parents[bag] != bag) bag = parents[bag] = parents[parents[bag]];
    return bag;
  };
  std::unordered_map<std::string, int64_t> first_of_group, first_of_key;
  std::vector<std::string> keys;
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    const auto join = [&](auto& first_of, const std::string& name) {
      if (name.empty()) return;
      const int64_t root = root_of(first_of.emplace(name, bag).first->second);
      parents[root_of(bag)] = root;
    };
    join(first_of_group, data.bags[bag].group);
    join(first_of_key, keys.emplace_back(key_of(bag)));
  }
  std::vector<std::string> names(data.size());
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    if (std::string& name = names[root_of(bag)]; name.empty()) name = data.bags[bag].group;
  }
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    std::string& name = names[root_of(bag)];
    if (name.empty() && !keys[bag].empty()) {
      // It must not be taken for a group that is there already.
      for (name = keys[bag]; !first_of_group.emplace(name, bag).second;) name += '\'';
    }
    data.bags[bag].group = name;
  }
}

void JoinSpellings(Cohort& data, Notices& notices) {
  for (const auto& [what, member] :
       {std::pair("groups", &Bag::group), {"folds", &Bag::fold}, {"values", &Bag::stratum}}) {
    std::map<std::string, std::set<std::string>> spellings;
    std::unordered_map<std::string, const std::set<std::string>*> of_name;
    for (const Bag& bag : data.bags) {
      const std::string& name = bag.*member;
      if (name.empty() || of_name.contains(name)) continue;
      std::set<std::string>& set = spellings[LooseKey(name)];
      set.insert(name);
      of_name[name] = &set;
    }
    for (Bag& bag : data.bags) {
      if (!(bag.*member).empty()) bag.*member = *of_name[bag.*member]->begin();
    }
    for (const auto& [key, set] : spellings) {
      if (set.size() == 1) continue;
      notices.Add("spellings", what, " that differ only in spelling, such as ",
                  Quoted(*set.begin()), " and ", Quoted(*set.rbegin()), ", are read as one; ",
                  Setting{"keep_spellings"}, " keeps them apart");
      break;
    }
  }
}

void JoinCopies(Cohort& data, const FeatureOptions& options, Notices& notices) {
  std::vector<Indices> copies = SetsSharing(data, [](const Bag& bag) {
    return bag.contents.has_values ? std::to_string(bag.contents.digest) : "";
  });
  if (!copies.empty() && (data.is_table() || !data.has_matrix())) ForgetChanceCopies(data, copies);
  if (!copies.empty())
    notices.Add("copies", "these bags have the same rows, so each set is one group: ",
                JoinSets(data, copies, "copies of "), "; ", Setting{"no_groups"},
                " keeps them apart");
  if (options.keeps_spellings) return;
  const std::vector<Indices> alike =
      SetsSharing(data, [](const Bag& bag) { return LooseKey(bag.name); });
  if (!alike.empty())
    notices.Warn("spellings",
                 "these bags' names differ only in spelling, so each set is one group: ",
                 JoinSets(data, alike, "spellings of "), "; ", Setting{"keep_spellings"},
                 " keeps them apart");
}

}  // namespace sheaf::mil

#include "sheaf/mil/data/facts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {

bool Fact::Has(int64_t bag) const { return !std::isnan(values[bag]); }

std::string Fact::TextOf(int64_t bag) const {
  return !Has(bag) ? "" : has_words() ? words[std::llround(values[bag])] : Spell(values[bag]);
}

bool Fact::IsWhole() const {
  return std::ranges::none_of(values, [](double value) { return value > std::floor(value); });
}

std::vector<Indices> Fact::Sets() const {
  std::map<double, Indices> by_value;
  for (int64_t bag = 0; bag < std::ssize(values); ++bag) {
    if (Has(bag)) by_value[values[bag]].push_back(bag);
  }
  std::vector<Indices> sets;
  sets.reserve(by_value.size());
  for (auto& set : by_value) sets.push_back(std::move(set.second));
  return sets;
}

Fact FactOf(int column, const std::vector<std::string_view>& texts, bool varies) {
  Fact fact{.column = column, .varies = varies};
  std::unordered_map<std::string_view, double> value_of;
  for (const std::string_view text : texts) value_of.emplace(text, NAN);
  std::vector<std::string_view> distinct;
  for (const auto& known : value_of) {
    if (!IsMissingName(known.first) && !IsMissingMark(known.first)) distinct.push_back(known.first);
  }
  std::ranges::sort(distinct);
  const bool are_numbers = std::ranges::all_of(distinct, [](std::string_view text) {
    return !IsCode(text) && std::isfinite(ParseNumber(text).value_or(NAN));
  });
  std::unordered_map<std::string, double> places;
  for (const std::string_view text : distinct) {
    if (are_numbers) {
      value_of[text] = *ParseNumber(text);
      continue;
    }
    const auto [place, is_new] = places.emplace(LooseKey(text), fact.words.size());
    if (is_new) fact.words.emplace_back(text);
    value_of[text] = place->second;
  }
  for (const std::string_view text : texts) fact.values.push_back(value_of[text]);
  return fact;
}

std::vector<Fact> SteadyFeatures(const Cohort& data, const Ranks& team) {
  // The share of a feature's variance that may lie within bags, as rounding or jitter leave it.
  constexpr double kMostWithin = 0.002;
  // Nearly all features show within a few bags that they vary, and are then no longer listed.
  constexpr double kBagsToJudge = 50, kPlainlyWithin = 0.2;
  Indices bags = Count(data.size());
  std::erase_if(bags, [&](int64_t bag) { return data.bags[bag].size == 0; });
  // In this order the first bags are a fair sample.
  SortBy(bags, [&](int64_t a, int64_t b) {
    return data.bags[a].contents.digest < data.bags[b].contents.digest;
  });
  struct Watched {
    int feature;
    FeatureSummary all = {};
    double within = 0;
    std::vector<double> means = {};
  };
  std::vector<Watched> watched;
  watched.reserve(data.width());
  for (int f = 0; f < data.width(); ++f) watched.push_back({f});
  const auto forget = [&](double share) {
    std::erase_if(watched,
                  [&](const Watched& one) { return one.within > share * one.all.squares; });
  };
  ForEachSummary(data, team, bags, [&](size_t i, const Summary& summary) {
    for (Watched& one : watched) {
      const FeatureSummary& bag = summary[one.feature];
      one.all.Merge(bag);
      one.within += bag.squares;
      one.means.push_back(bag.count == 0 ? NAN : bag.mean);
    }
    if (static_cast<double>(i) >= kBagsToJudge) forget(kPlainlyWithin);
  });
  forget(kMostWithin);
  std::vector<Fact> facts;
  for (Watched& one : watched) {
    Fact& fact = facts.emplace_back(
        Fact{one.feature, std::vector<double>(data.size(), NAN), {}, one.within > 0});
    for (size_t i = 0; i < bags.size(); ++i) fact.values[bags[i]] = one.means[i];
    one.means = std::vector<double>();
  }
  return facts;
}

bool CouldOnlyBeCounting(int64_t count, double range, int64_t columns) {
  constexpr double kSurprise = 7;
  // A wide range could be a measurement's, whose values are then distinct for another reason.
  constexpr double kWidest = 10;
  if (range > kWidest * static_cast<double>(count)) return false;
  double surprise = 0;
  for (int64_t i = 1; i < count; ++i) surprise -= std::log1p(-static_cast<double>(i) / range);
  return surprise >= kSurprise + std::log(static_cast<double>(columns));
}

}  // namespace sheaf::mil

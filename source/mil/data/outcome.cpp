#include "sheaf/mil/data/outcome.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/task.h"

namespace sheaf::mil {
namespace {

/// With fewer different amounts than this, their order could be another column's by chance.
constexpr int64_t kFewestAmounts = 12;

Fact LabelsAt(const Cohort& data, size_t position) {
  std::vector<std::string_view> texts;
  texts.reserve(data.bags.size());
  for (const Bag& bag : data.bags) texts.emplace_back(bag.labels[position]);
  Fact labels = FactOf(Columns::kNone, texts);
  // What is missing elsewhere, such as None, can be a class.
  const double other = labels.has_words() ? -1 : -HUGE_VAL;
  for (double& value : labels.values) value = std::isnan(value) ? other : value;
  return labels;
}

/// Of the values in each of `sets` that has some, from the lowest mean up.
Summary SummariesOf(const Fact& fact, const std::vector<Indices>& sets) {
  Summary summaries;
  for (const Indices& set : sets) {
    FeatureSummary summary;
    for (const int64_t bag : set) {
      const auto value = static_cast<float>(fact.values[bag]);
      if (fact.Has(bag)) summary.Merge({1, fact.values[bag], 0, value, value});
    }
    if (summary.count != 0) summaries.push_back(summary);
  }
  std::ranges::sort(summaries, {}, &FeatureSummary::mean);
  return summaries;
}

/// Whether the sets' ranges are apart, with too many bags in them for chance.
bool AreApart(const Summary& sets, int64_t columns) {
  constexpr double kSurprise = 5;
  double bags = 0, surprise = 0;
  for (size_t s = 0; s < sets.size(); ++s) {
    if (s > 0 && sets[s - 1].high >= sets[s].low) return false;
    bags += sets[s].count;
    surprise -= std::lgamma(sets[s].count + 1);
  }
  surprise += std::lgamma(bags + 1) - std::lgamma(static_cast<double>(sets.size()) + 1);
  return surprise >= kSurprise + std::log(static_cast<double>(columns));
}

}  // namespace

Outcome::Outcome(const Cohort& data, size_t position, bool is_time)
    : labels_(LabelsAt(data, position)),
      sets_(labels_.Sets()),
      is_amount_(!labels_.has_words() &&
                 (is_time || !labels_.IsWhole() || sets_.size() > kMostNumberedClasses)),
      set_of_(data.size()),
      ranks_(data.size()) {
  double below = 0;
  for (int64_t s = 0; s < distinct(); ++s) {
    for (const int64_t bag : sets_[s]) {
      set_of_[bag] = s;
      ranks_[bag] = below;
    }
    below += ShareOf(sets_[s][0]);
  }
  mean_distance_ = MeanDistance(Count(data.size()));
}

double Outcome::ShareOf(int64_t bag) const {
  return static_cast<double>(sets_[set_of_[bag]].size()) / static_cast<double>(set_of_.size());
}

/// Over all pairs: for amounts the difference in rank, and for classes 1 if they differ.
double Outcome::MeanDistance(const Indices& bags) const {
  std::vector<double> ranks;
  ranks.reserve(bags.size());
  for (const int64_t bag : bags) ranks.push_back(ranks_[bag]);
  std::ranges::sort(ranks);
  const auto count = static_cast<double>(ranks.size());
  double sum = 0;
  for (size_t i = 1; i < ranks.size(); ++i) {
    const double step = ranks[i] - ranks[i - 1], before = static_cast<double>(i);
    if (is_amount_) {
      sum += step * before * (count - before);
    } else {
      sum += static_cast<double>(std::ranges::lower_bound(ranks, ranks[i]) - ranks.begin());
    }
  }
  return sum == 0 ? 0 : 2 * sum / (count * (count - 1));
}

double Outcome::SpreadAmong(const Indices& bags) const {
  return mean_distance_ == 0 ? 1 : MeanDistance(bags) / mean_distance_;
}

/// Compares each label's bag with the one a twentieth of the way further up, so that rounding does
/// not matter. A feature that correlates at 0.99 disagrees ten times too often.
bool Outcome::RisesOrFallsWith(const Fact& fact) const {
  constexpr double kMostAgainst = 0.02;
  std::vector<double> values;
  for (const Indices& set : sets_) {
    FeatureSummary summary;
    for (const int64_t bag : set) summary.Merge({fact.Has(bag) ? 1.0 : 0.0, fact.values[bag]});
    if (summary.count != 0) values.push_back(summary.mean);
  }
  if (std::ssize(values) < kFewestAmounts) return false;
  const size_t lag = values.size() / 20 + 1;
  double rises = 0, falls = 0;
  for (size_t i = lag; i < values.size(); ++i) {
    rises += values[i] > values[i - lag] ? 1 : 0;
    falls += values[i] < values[i - lag] ? 1 : 0;
  }
  const auto pairs = static_cast<double>(values.size() - lag);
  return std::min(rises, falls) <= kMostAgainst * pairs && 2 * std::max(rises, falls) > pairs;
}

bool Outcome::IsCopiedBy(const Fact& fact, int64_t columns) const {
  // How many standard deviations part the classes in a copy, and in no measurement.
  constexpr double kGap = 40;
  if (is_amount_ && fact.has_words()) return false;
  const Summary classes = SummariesOf(fact, sets_);
  FeatureSummary all;
  double within = 0;
  for (const FeatureSummary& one : classes) {
    all.Merge(one);
    within += one.squares;
  }
  if (is_amount_) return within * kGap * kGap <= 4 * all.squares && RisesOrFallsWith(fact);
  if (!AreApart(classes, columns)) return false;
  const double deviation = std::sqrt(within / all.count);
  for (size_t c = 1; c < classes.size(); ++c) {
    if (classes[c].mean - classes[c - 1].mean < kGap * deviation) return false;
  }
  return within == 0 || !fact.has_words();
}

bool Outcome::IsPartedBy(const Fact& fact, int64_t columns) const {
  if (!is_amount_ && !fact.has_words() && AreApart(SummariesOf(fact, sets_), columns)) return true;
  // Only a column of a few values can be cuts of the label, or finer classes.
  std::set<double> few;
  for (const double value : fact.values) {
    if (!std::isnan(value) && few.insert(value).second && few.size() > kMostNumberedClasses)
      return false;
  }
  const std::vector<Indices> sets = fact.Sets();
  if (is_amount_)
    return distinct() >= std::max(kFewestAmounts, 3 * std::ssize(sets)) &&
           AreApart(SummariesOf(labels_, sets), columns);
  // A column for one class of several.
  return sets.size() == 2 && std::ranges::any_of(sets, [&](const Indices& set) {
           return set == sets_[set_of_[set[0]]] && AreApart(SummariesOf(fact, sets), columns);
         });
}

bool Outcome::IsOftenEqualTo(const Fact& fact) const {
  if (fact.has_words()) return false;
  const int64_t equal = std::ranges::count_if(sets_, [&](const Indices& set) {
    return 2 * std::ranges::count_if(set,
                                     [&](int64_t bag) {
                                       return static_cast<float>(fact.values[bag]) ==
                                              static_cast<float>(labels_.values[bag]);
                                     }) >
           std::ssize(set);
  });
  return distinct() >= kFewestAmounts && 4 * equal >= std::max(distinct(), 2 * kFewestAmounts);
}

}  // namespace sheaf::mil

#include "sheaf/mil/data/subjects.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sheaf::mil {
namespace {

constexpr int64_t kFewestSubjects = 6;
/// The mean number of bags for each value, beyond which only a code is taken for a subject's.
constexpr double kMostBags = 12;

bool HasDigit(const std::string& word) {
  return word.find_first_of("0123456789") != std::string::npos;
}

/// Whether numbers lie so far apart, in their own unit, that two bags would not share one by
/// chance.
bool AreScattered(const Fact& fact, const std::vector<Indices>& sets) {
  constexpr double kMeanGap = 1000, kLargest = 1e18;
  const double low = fact.values[sets.front()[0]], range = fact.values[sets.back()[0]] - low;
  if (!(range < kLargest)) return false;
  int64_t unit = 0;
  for (const Indices& set : sets) unit = std::gcd(unit, std::llround(fact.values[set[0]] - low));
  return range >= kMeanGap * static_cast<double>(unit) * static_cast<double>(sets.size());
}

/// How the labels lie among the bags that share a value.
struct LabelAgreement {
  LabelAgreement(const std::vector<Indices>& sets, const Outcome& outcome) {
    double pairs = 0, surprise = 0;
    for (const Indices& set : sets) {
      const auto others = static_cast<double>(set.size() - 1);
      pairs += others;
      spread += others * outcome.SpreadAmong(set);
      std::set<double> labels;
      for (const int64_t bag : set) {
        if (!labels.insert(outcome.labels().values[bag]).second)
          surprise -= std::log(outcome.ShareOf(bag));
      }
    }
    spread = pairs == 0 ? 1 : std::min(spread / pairs, 1.0);
    evidence = std::max(surprise, outcome.is_amount() ? pairs : 0) * (1 - spread) * (1 - spread);
  }

  double spread = 0;    ///< As Outcome::SpreadAmong gives it.
  double evidence = 0;  ///< Roughly, minus the logarithm of the chance of so small a spread.
};

/// Whether bags with neighbouring values have labels much more alike than any two have.
bool FollowsOrder(const std::vector<Indices>& sets, const Outcome& outcome) {
  const auto lowest = [&](const Indices& set) {
    return std::ranges::min(set, {}, [&](int64_t bag) { return outcome.labels().values[bag]; });
  };
  double spread = 0;
  for (size_t s = 1; s < sets.size(); ++s)
    spread += outcome.SpreadAmong({lowest(sets[s - 1]), lowest(sets[s])});
  return 2 * spread <= static_cast<double>(sets.size() - 1);
}

}  // namespace

bool IsNamedAsSubject(const Fact& fact, const Name& name) {
  if (fact.varies || !(name.IsSubjectId() || name.IsSubject()) || !fact.IsWhole()) return false;
  return fact.Sets().size() > (name.IsSubjectId() ? 1U : 2U);
}

bool CountsUp(const Fact& fact) {
  if (fact.has_words() || !fact.IsWhole()) return false;
  const std::vector<Indices> sets = fact.Sets();
  if (sets.empty()) return false;
  const double low = fact.values[sets.front()[0]], high = fact.values[sets.back()[0]];
  return low >= 0 && std::fmod(low, 100) <= 1 && high - low < static_cast<double>(sets.size());
}

double EvidenceOfSubject(const Fact& fact, const Name& name, const Outcome& outcome,
                         int64_t columns) {
  // Words that few bags share are of little use as a feature, so less is lost by a mistake there.
  constexpr double kForWords = 2.5, kForNumbers = 7, kMostSpread = 0.5;
  if (fact.varies || !fact.IsWhole()) return 0;
  const std::vector<Indices> sets = fact.Sets();
  const int64_t count = std::ssize(sets);
  if (count < kFewestSubjects || (!outcome.is_amount() && count <= outcome.distinct())) return 0;
  double bags = 0;
  for (const Indices& set : sets) bags += static_cast<double>(set.size());
  const double size = bags / static_cast<double>(count);
  const bool is_code =
      name.IsId() || (fact.has_words() ? std::ranges::all_of(fact.words, HasDigit)
                                       : size <= kMostBags && AreScattered(fact, sets));
  if (size > kMostBags && !is_code) return 0;

  const bool has_many = count >= 2 * kFewestSubjects && size <= kMostBags / 2;
  // No measurement comes out equally often for each of its values, or without a gap from 1 on.
  const bool is_even =
      std::ranges::all_of(sets, [&](const Indices& set) { return set.size() == sets[0].size(); });
  const bool is_numbering =
      !name.IsMeasurement() && size <= kMostBags / 2 && (is_even || (has_many && CountsUp(fact)));
  const LabelAgreement likeness(sets, outcome);
  const bool is_pure = likeness.spread == 0;
  // Some subjects have bags of both kinds, such as a tumour and the tissue beside it.
  if (!is_pure && !(has_many && (is_code || (is_numbering && !fact.has_words())) &&
                    likeness.spread <= kMostSpread))
    return 0;
  if (!fact.has_words() && !is_code && !(is_numbering && is_pure) && FollowsOrder(sets, outcome))
    return 0;
  const double needed =
      (fact.has_words() || is_code ? kForWords : kForNumbers) * (is_pure ? 1 : 2) +
      std::log(static_cast<double>(columns));
  return likeness.evidence >= needed ? likeness.evidence : 0;
}

std::optional<Fact> PatientsOfBarcodes(const Cohort& data) {
  constexpr std::string_view kPatient = "TCGA-00-0000";
  std::vector<std::string_view> patients;
  for (const Bag& bag : data.bags) {
    const std::string_view name = std::string_view(bag.name).substr(bag.name.rfind('/') + 1);
    const bool is_barcode = name.starts_with("TCGA-") && name.size() >= kPatient.size() &&
                            name[kPatient.rfind('-')] == '-';
    patients.push_back(is_barcode ? name.substr(0, kPatient.size()) : "");
  }
  Fact fact = FactOf(Columns::kNone, patients);
  return fact.has_words() ? std::optional(std::move(fact)) : std::nullopt;
}

std::vector<Fact> PrefixesOfNames(const Cohort& data) {
  constexpr int kMostSeparators = 4;
  std::vector<Fact> facts;
  std::vector<size_t> ends(data.size());
  for (int separator = 0; separator < kMostSeparators; ++separator) {
    std::vector<std::string_view> prefixes;
    for (int64_t b = 0; b < data.size(); ++b) {
      const std::string_view name = data.bags[b].name;
      size_t& end = ends[b];
      if (end != std::string_view::npos) end = name.find_first_of("_-/ ", end + 1);
      prefixes.push_back(end == std::string_view::npos ? "" : name.substr(0, end));
    }
    facts.push_back(FactOf(Columns::kNone, prefixes));
  }
  return facts;
}

}  // namespace sheaf::mil

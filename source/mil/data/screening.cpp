#include "sheaf/mil/data/screening.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sheaf/mil/data/groups.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/split_columns.h"
#include "sheaf/mil/data/subjects.h"

namespace sheaf::mil {
namespace {

std::vector<Outcome> OutcomesOf(const Cohort& data, const FeatureOptions& options) {
  std::vector<Outcome> outcomes;
  outcomes.reserve(data.bags[0].labels.size());
  for (size_t label = 0; label < data.bags[0].labels.size(); ++label)
    outcomes.emplace_back(data, label, options.is_survival && label == 0);
  return outcomes;
}

/// Whether each bag has a whole number of its own, and they leave few gaps.
bool NumbersTheBags(const Fact& fact, int64_t columns) {
  if (fact.varies || fact.has_words() || !fact.IsWhole()) return false;
  std::set<double> seen;
  for (const double value : fact.values) {
    if (!std::isnan(value) && !seen.insert(value).second) return false;
  }
  return !seen.empty() &&
         CouldOnlyBeCounting(std::ssize(seen), *seen.rbegin() - *seen.begin() + 1, columns);
}

class Screen {
 public:
  Screen(Cohort& data, const std::vector<Fact>& facts, const FeatureOptions& options,
         Notices& notices)
      : data_(data),
        columns_(data.schema.columns),
        facts_(facts),
        options_(options),
        notices_(notices),
        outcomes_(OutcomesOf(data, options)),
        features_(columns_.features.begin(), columns_.features.end()),
        tried_(std::max<int64_t>(std::ssize(facts), 1)) {
    features_.insert(columns_.fields.begin(), columns_.fields.end());
  }

  std::set<int> Run(const std::vector<int>& row_ids) {
    for (const int column : FindSplits(data_, facts_, options_, notices_))
      reasons_.emplace(column, Reason::Split);
    FindNamedSubjects();
    FindOutcomes();
    FindOtherSubject();
    for (const int column : row_ids) reasons_.emplace(column, Reason::Id);
    for (const Fact& fact : facts_) {
      if (features_.contains(fact.column) && IsId(fact)) reasons_.emplace(fact.column, Reason::Id);
    }
    return options_.expected ? std::set<int>() : LeaveOut();
  }

 private:
  enum class Reason { Split, Id, Outcome };

  Name NameOf(int column) const {
    return Name(column == Columns::kNone || columns_.names.empty() ? "" : columns_.names[column]);
  }

  bool IsId(const Fact& fact) const {
    const Name name = NameOf(fact.column);
    if (name.IsId() && fact.IsWhole() && 2 * fact.Sets().size() > fact.values.size()) return true;
    return !name.IsMeasurement() && NumbersTheBags(fact, tried_);
  }

  /// Makes groups of the bags that share a value, and says so if any do.
  void Group(const Fact& fact, const std::string& source) {
    const size_t before = data_.GroupsOf(Count(data_.size())).size();
    JoinGroups(data_, [&](int64_t bag) { return fact.TextOf(bag); });
    if (!columns_.has(kGroup)) columns_.roles[kGroup] = fact.column;
    const size_t after = data_.GroupsOf(Count(data_.size())).size();
    if (after == before) return;
    has_groups_ = true;
    notices_.Add("groups", source, ", so the ", data_.size(), " bags are in ", after,
                 " groups, each on one side of every fold; ", Setting{"no_groups"},
                 " turns this off");
  }

  void FindNamedSubjects() {
    for (const Fact& fact : facts_) {
      if (reasons_.contains(fact.column) ||
          (fact.column != columns_.subject && !IsNamedAsSubject(fact, NameOf(fact.column))))
        continue;
      reasons_.emplace(fact.column, Reason::Id);
      if (options_.finds_groups)
        Group(fact, ColumnName(columns_, fact.column) + " names the bags' subjects");
    }
    if (!options_.finds_groups) return;
    if (const std::optional<Fact> patients = PatientsOfBarcodes(data_))
      Group(*patients, "the bags' names are TCGA's barcodes, which start with a patient's");
  }

  double EvidenceFor(const Fact& fact) const {
    // A few labels tell as much as many would.
    constexpr size_t kMostLabels = 5;
    const Name name = NameOf(fact.column);
    double most = 0;
    for (const Outcome& outcome : std::span(outcomes_).first(
             options_.is_survival ? 1 : std::min(outcomes_.size(), kMostLabels))) {
      most = std::max(most, EvidenceOfSubject(fact, name, outcome, tried_));
    }
    return most;
  }

  /// Of several columns that behave as a subject's, the likeliest makes the groups. The others may
  /// describe the subject, and only those that are plainly names stop being features.
  void FindOtherSubject() {
    const std::vector<Fact> prefixes = PrefixesOfNames(data_);
    const Fact* best = nullptr;
    std::tuple<bool, bool, double> strongest = {false, false, 0};
    for (const std::vector<Fact>* facts : {&facts_, &prefixes}) {
      for (const Fact& fact : *facts) {
        // Ids that were given out in the order of the label look like a copy of it.
        const auto known = reasons_.find(fact.column);
        if (known != reasons_.end() && known->second != Reason::Outcome) continue;
        const double evidence = EvidenceFor(fact);
        if (evidence == 0) continue;
        const Name name = NameOf(fact.column);
        const bool is_name =
            fact.has_words() || name.IsId() || (!name.IsMeasurement() && CountsUp(fact));
        if (is_name && facts == &facts_) reasons_.emplace(fact.column, Reason::Id);
        const std::tuple rank(is_name, !name.IsMeasurement(), evidence);
        if (rank <= strongest) continue;
        strongest = rank;
        best = &fact;
      }
    }
    if (best == nullptr || has_groups_) return;
    const bool is_column = best->column != Columns::kNone;
    if (is_column && !NameOf(best->column).IsMeasurement())
      reasons_.emplace(best->column, Reason::Id);
    if (options_.finds_groups)
      Group(*best, Text(is_column ? "each value of " + ColumnName(columns_, best->column)
                                  : "each start of the bags' names",
                        " is shared by a few bags with like labels, as a subject's is"));
  }

  /// Whether a column that is no label is named as an event is, and holds a yes or a no.
  bool IsEvent(const Fact& fact) const {
    return NameOf(fact.column).IsEvent() && fact.Sets().size() == 2;
  }

  bool IsOutcome(const Fact& fact) {
    const Name name = NameOf(fact.column);
    if (!fact.varies && (follows_up_ ? name.IsOutcomeOfSurvival() : name.IsOutcome())) return true;
    if (options_.is_survival && outcomes_[0].IsOftenEqualTo(fact)) return true;
    const std::vector<int> labels = columns_.labels();
    bool parts_a_label = false;
    for (size_t label = 0; label < outcomes_.size(); ++label) {
      const Outcome& outcome = outcomes_[label];
      if (outcome.IsCopiedBy(fact, tried_)) return true;
      if (!outcome.IsPartedBy(fact, tried_)) continue;
      const auto is_recalled = [&](const std::string& word) { return name.Recalls(Name(word)); };
      if (options_.is_survival || name.Recalls(NameOf(labels[label])) ||
          std::ranges::any_of(outcome.labels().words, is_recalled))
        return true;
      parts_a_label = true;
    }
    if (parts_a_label) strong_.push_back(fact.column);
    return false;
  }

  void FindOutcomes() {
    if (options_.expected) return;
    for (const int label : columns_.labels()) {
      const Name name = NameOf(label);
      follows_up_ = follows_up_ || name.IsOutcome() || name.MeaningOfOne().has_value();
    }
    for (const Fact& fact : facts_) {
      const int column = fact.column;
      if (reasons_.contains(column) || columns_.wanted.contains(column)) continue;
      if (!fact.varies && !columns_.ignored.contains(column) && IsEvent(fact))
        data_.event_column = data_.event_column.value_or(column);
      if (features_.contains(column) && IsOutcome(fact)) reasons_.emplace(column, Reason::Outcome);
    }
  }

  std::set<int> LeaveOut() {
    const std::vector<int> jobs = columns_.Described();
    const std::set<int> described(jobs.begin(), jobs.end());
    std::set<int> left_out;
    std::map<Reason, std::vector<std::string>> names;
    for (const auto& [column, reason] : reasons_) {
      if (!features_.contains(column) || columns_.wanted.contains(column)) continue;
      if (options_.takes_all_features && reason != Reason::Split) continue;
      left_out.insert(column);
      if (reason != Reason::Split || !described.contains(column))
        names[reason].push_back(ColumnName(columns_, column));
    }
    for (const auto& [reason, list] : names) {
      const auto [kind, what] = std::array{
          std::pair("unused_split", "splits or folds"), std::pair("ids", "ids"),
          std::pair("outcomes", "outcomes or copies of a label")}[static_cast<int>(reason)];
      notices_.Add(kind, "these look like ", what, ", and are no features: ", Listed(list, ", "),
                   "; ", Setting{"feature_column"}, " makes a column one");
    }
    std::vector<std::string> strong;
    for (const int column : strong_) {
      if (!left_out.contains(column)) strong.push_back(ColumnName(columns_, column));
    }
    if (!strong.empty())
      notices_.Warn("strong_feature",
                    "these features each tell the label without a mistake: ", Listed(strong, ", "),
                    "; if one was made from it, pass ", Setting{"ignore_column"});
    std::erase_if(columns_.fields, [&](int column) { return left_out.contains(column); });
    return left_out;
  }

  Cohort& data_;
  Columns& columns_;
  const std::vector<Fact>& facts_;
  const FeatureOptions& options_;
  Notices& notices_;
  std::vector<Outcome> outcomes_;
  std::set<int> features_;
  int64_t tried_;  ///< How many columns could fit a pattern by chance.
  bool has_groups_ = columns_.has(kGroup);
  bool follows_up_ = options_.is_survival;  ///< Whether a label is a time of survival or an event.
  std::map<int, Reason> reasons_;           ///< Why a column should be no feature.
  std::vector<int> strong_;
};

}  // namespace

std::set<int> ScreenColumns(Cohort& data, std::vector<Fact> facts, const Features* features,
                            const FeatureOptions& options, Notices& notices) {
  std::vector<int> row_ids;
  if (features != nullptr && !options.expected) {
    std::ranges::move(features->Facts(), std::back_inserter(facts));
    std::ranges::sort(facts, {}, &Fact::column);
    row_ids = features->RowIds();
  }
  return Screen(data, facts, options, notices).Run(row_ids);
}

void ScreenFiles(const Cohort& data, const Ranks& team, const FeatureOptions& options,
                 const Place& place) {
  const std::vector<Fact> facts = SteadyFeatures(data, team);
  if (facts.empty()) return;
  const std::vector<Outcome> outcomes = OutcomesOf(data, options);
  std::vector<std::string> faults;
  for (const Fact& fact : facts) {
    const bool is_copy = std::ranges::any_of(outcomes, [&](const Outcome& outcome) {
      return outcome.IsCopiedBy(fact, std::ssize(facts));
    });
    if (is_copy || NumbersTheBags(fact, std::ssize(facts)))
      faults.push_back(Text("feature ", fact.column + 1,
                            is_copy ? " is a copy of a label" : " numbers the bags"));
  }
  if (!faults.empty())
    place.Refuse(Listed(faults, ", "), "; remove that from the ", data.read_file ? "files" : "bags",
                 ", or pass ", Setting{"all_features"});
}

}  // namespace sheaf::mil

#include "mil/cli/warnings.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "mil/data/columns.h"
#include "mil/data/numbers.h"

namespace mil {
namespace {

/// With fewer bags than this, a pattern is too likely to be chance.
constexpr size_t kEnoughBags = 10;
constexpr size_t kMostWarnings = 20;

/// Whether values are distinct whole numbers that leave few gaps.
bool Counts(std::vector<float> values) {
  if (values.size() < kEnoughBags ||
      !std::ranges::all_of(values, [](float value) { return value == std::floor(value); }))
    return false;
  std::sort(values.begin(), values.end());
  return values.back() - values.front() < 2 * static_cast<float>(values.size()) &&
         std::ranges::adjacent_find(values) == values.end();
}

/// Whether a name is such as `id`, `row_index` or pandas' `Unnamed: 0`.
bool SoundsLikeId(const std::string& name) {
  const std::string lower = Lower(name), last = lower.substr(lower.find_last_of(" _.-") + 1);
  return last == "id" || last == "idx" || last == "index" ||
         (lower == "unnamed: " + last && ParseNumber(last));
}

/// Follows one feature from bag to bag, class by class. It keeps a list only while the feature
/// could still be an id or give the class away, which few can after a few bags.
class FeatureWatch {
 public:
  void AddBag(const FeatureSummary& bag, double target) {
    if (bag.count == 0) return;
    const double step = bag.mean - means_.mean;
    means_.Merge({.count = 1, .mean = bag.mean, .low = bag.low, .high = bag.high});
    targets_.Merge({.count = 1, .mean = target});
    products_ += step * (target - targets_.mean);
    in_class_.Merge(bag);
    are_whole_ = are_whole_ && bag.low == std::floor(bag.low);
    numbers_bags_ = numbers_bags_ && are_whole_ && bag.low == bag.high &&
                    means_.high - means_.low + 1 >= means_.count;
    if (numbers_bags_) of_bags_.push_back(bag.low);
  }

  void EndClass() {
    if (in_class_.count != 0 && parts_classes_) {
      of_classes_.emplace_back(in_class_.low, in_class_.high);
      if (std::has_single_bit(of_classes_.size())) parts_classes_ = ClassesAreApart();
    }
    in_class_ = {};
  }

  bool has_values() const { return means_.count != 0; }

  /// Whether its range in each class is apart from that in every other, or for a regression,
  /// whether it is almost exactly in line with the label.
  bool LooksLikeLabel(const Task& task) {
    if (means_.count < kEnoughBags) return false;
    if (!task.has_classes())
      return products_ * products_ > 0.998 * means_.squares * targets_.squares &&
             means_.squares > 0;
    return parts_classes_ && of_classes_.size() > 1 && ClassesAreApart();
  }

  bool LooksLikeId(const Dataset& data, int64_t feature) const {
    if (!data.schema.features.empty() &&
        SoundsLikeId(data.schema.features[data.schema.SourceOf(feature)]))
      return true;
    if (numbers_bags_ && Counts(of_bags_)) return true;
    return data.in_memory() && are_whole_ &&
           means_.high - means_.low + 1 >= static_cast<float>(data.table.dim(0)) &&
           Counts(sheaf::Slice(data.table, feature, feature + 1, 1).ToVector<float>());
  }

 private:
  bool ClassesAreApart() {
    std::sort(of_classes_.begin(), of_classes_.end());
    return std::ranges::adjacent_find(of_classes_, [](const auto& a, const auto& b) {
             return a.second >= b.first;
           }) == of_classes_.end();
  }

  FeatureSummary means_, targets_, in_class_;
  double products_ = 0;  ///< Of the deviations of the bags' means and of their targets.
  bool are_whole_ = true, numbers_bags_ = true, parts_classes_ = true;
  std::vector<float> of_bags_;
  std::vector<std::pair<float, float>> of_classes_;
};

std::vector<FeatureWatch> Watch(const Problem& problem, size_t task) {
  const Dataset& data = problem.data;
  const std::vector<double>& targets = problem.targets[task];
  std::vector<FeatureWatch> watches(data.width());
  Indices order = Count(data.size());
  SortBy(order, [&](int64_t a, int64_t b) { return targets[a] < targets[b]; });
  data.ForEachSummary(order, [&](size_t i, const Summary& summary) {
    const double target = targets[order[i]];
    const bool ends_class = problem.tasks[task].has_classes() &&
                            (i + 1 == order.size() || targets[order[i + 1]] != target);
    for (int64_t f = 0; f < data.width(); ++f) {
      watches[f].AddBag(summary[f], target);
      if (ends_class) watches[f].EndClass();
    }
  });
  return watches;
}

std::vector<std::string> FeatureWarnings(const Problem& problem) {
  const Dataset& data = problem.data;
  const Columns& columns = data.schema.columns;
  std::map<int64_t, const char*> faults;
  for (size_t task = 0; task < problem.tasks.size(); ++task) {
    std::vector<FeatureWatch> watches = Watch(problem, task);
    for (int64_t f = 0; f < data.width(); ++f) {
      const char* fault = !watches[f].has_values() ? "holds no values"
                          : watches[f].LooksLikeLabel(problem.tasks[task])
                              ? "looks like a copy of the label, which it gives away by itself"
                          : task == 0 && watches[f].LooksLikeId(data, f) ? "looks like an id"
                                                                         : nullptr;
      if (fault != nullptr) faults.emplace(data.schema.SourceOf(f), fault);
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(faults.size());
  for (const auto& [f, fault] : faults) {
    warnings.push_back(columns.features.empty()
                           ? Text("feature ", f + 1, ' ', fault)
                           : Text(ColumnName(columns, columns.features[f]), ' ', fault,
                                  "; --ignore-column ", columns.features[f] + 1, " leaves it out"));
  }
  if (warnings.size() > kMostWarnings) {
    warnings[kMostWarnings - 1] =
        Text("and so do ", warnings.size() - kMostWarnings + 1, " more features");
    warnings.resize(kMostWarnings);
  }
  return warnings;
}

bool SoundsLikeEvent(const std::string& name) {
  static const std::set<std::string> names = {
      "dead", "death", "deceased", "died", "dfs", "dss", "os", "pfi", "pfs", "relapse", "status"};
  const std::string plain = PlainName(name);
  return names.contains(plain) || plain.find("censor") != std::string::npos ||
         plain.starts_with("event") || plain.ends_with("event") ||
         (plain.ends_with("status") && (plain.starts_with("vital") || plain.starts_with("surv") ||
                                        names.contains(plain.substr(0, plain.rfind("status")))));
}

std::vector<std::string> EventWarnings(const Problem& problem) {
  const Columns& columns = problem.data.schema.columns;
  const bool has_amount = std::ranges::any_of(problem.tasks, &Task::is_regression);
  std::vector<std::string> warnings;
  for (int c = 0; c < std::ssize(columns.names); ++c) {
    if (has_amount && c != columns.roles[kLabel] && SoundsLikeEvent(columns.names[c]))
      warnings.push_back(Text(ColumnName(columns, c),
                              " looks like an event; a regression takes censored times for true "
                              "ones, so for survival pass --time-column and --event-column"));
    if (problem.tasks[0].is_survival && c == columns.more_labels[0] &&
        PlainName(columns.names[c]).find("censor") != std::string::npos)
      warnings.push_back(Text(ColumnName(columns, c),
                              " is named for censoring, but 1 is read as an event that was seen; "
                              "if it means censored, give a column of the opposite"));
  }
  return warnings;
}

}  // namespace

std::vector<std::string> Warnings(const Problem& problem) {
  static const std::set<std::string> groups = {"case_id", "patient", "patient_id", "subject",
                                               "subject_id"};
  const Columns& columns = problem.data.schema.columns;
  std::vector<std::string> warnings;
  for (const std::string& warning : FeatureWarnings(problem)) warnings.push_back(warning);
  for (const std::string& warning : SplitWarnings(problem.data)) warnings.push_back(warning);
  for (const std::string& warning : EventWarnings(problem)) warnings.push_back(warning);
  for (int c = 0; c < std::ssize(columns.names) && !columns.has(kGroup) && !columns.has(kFold) &&
                  problem.data.splits.empty();
       ++c) {
    if (c != columns.roles[kBag] && c != columns.roles[kMerge] &&
        groups.contains(Lower(columns.names[c])))
      warnings.push_back(Text(ColumnName(columns, c),
                              " looks like a group; without --group-column ", c + 1,
                              ", cv may train and test on bags of the same one"));
  }
  return warnings;
}

std::vector<std::string> SplitWarnings(const Dataset& data) {
  const Columns& columns = data.schema.columns;
  const std::vector<int> described = columns.Described();
  static const std::set<std::string> splits = {
      "datasplit", "fold", "istest", "istrain", "partition", "set", "split", "subset", "traintest"};
  std::vector<std::string> warnings;
  for (int c = 0; c < std::ssize(columns.names) && !columns.has(kFold) && data.splits.empty();
       ++c) {
    if (std::ranges::count(described, c) == 0 && splits.contains(PlainName(columns.names[c])))
      warnings.push_back(Text(ColumnName(columns, c),
                              " looks like a split; without --split-column or --fold-column ",
                              c + 1, ", training and test bags are used alike"));
  }
  return warnings;
}

std::optional<std::string> RareClassNote(const Problem& problem) {
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const auto& [classes, is_survival, name] = problem.tasks[t];
    const std::vector<int64_t> sizes = problem.ClassSizes(t, Count(problem.data.size()));
    for (size_t c = 0; c < classes.size(); ++c) {
      if (3 * sizes[c] * std::ssize(classes) < problem.data.size())
        return Text("class ", Quoted(classes[c]), name.empty() ? "" : " of " + Quoted(name),
                    " has only ", sizes[c],
                    " of the bags, so it will seldom be predicted; --balance gives each class the "
                    "same weight");
    }
  }
  return std::nullopt;
}

}  // namespace mil

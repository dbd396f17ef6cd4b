#include "mil/cli/inspect.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>
#include <set>

#include "mil/data/columns.h"
#include "mil/data/numbers.h"

namespace mil {
namespace {

/// With fewer bags than this, a pattern is too likely to be chance.
constexpr size_t kEnoughBags = 10;
constexpr size_t kMostWarnings = 20;

/// One feature in one bag.
struct Span {
  float low = 0, high = 0, mean = 0;
  double target = 0;
};

/// Whether values are distinct whole numbers that leave few gaps.
bool Counts(std::vector<float> values) {
  if (values.size() < kEnoughBags ||
      !std::ranges::all_of(values, [](float value) { return value == std::floor(value); }))
    return false;
  const auto [low, high] = std::ranges::minmax(values);
  if (high - low >= 2 * static_cast<float>(values.size())) return false;
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) == values.end();
}

bool LooksLikeId(const Dataset& data, int64_t feature, const std::vector<Span>& spans) {
  static const std::regex id_name("(.*[ _.-])?(id|idx|index)|unnamed: \\d+", std::regex::icase);
  constexpr size_t kLongestName = 100;
  if (!data.schema.features.empty() && data.schema.features[feature].size() <= kLongestName &&
      std::regex_match(data.schema.features[feature], id_name))
    return true;
  std::vector<float> of_bags;
  of_bags.reserve(spans.size());
  for (const Span& span : spans) of_bags.push_back(span.low == span.high ? span.low : NAN);
  if (Counts(of_bags)) return true;
  if (!data.in_memory() || spans.empty() || !std::ranges::all_of(spans, [](const Span& span) {
        return span.low == std::floor(span.low);
      }))
    return false;
  const float range =
      std::ranges::max(spans, {}, &Span::high).high - std::ranges::min(spans, {}, &Span::low).low;
  return range + 1 >= static_cast<float>(data.table.dim(0)) &&
         Counts(sheaf::Slice(data.table, feature, feature + 1, 1).ToVector<float>());
}

/// Whether the feature's range in each class is apart from that in every other, or for a
/// regression, whether it is almost exactly in line with the label.
bool LooksLikeLabel(const Task& task, const std::vector<Span>& spans) {
  if (spans.size() < kEnoughBags) return false;
  if (task.is_regression()) {
    FeatureSummary x, y;
    for (const Span& span : spans) {
      x.Merge({.count = 1, .mean = span.mean});
      y.Merge({.count = 1, .mean = span.target});
    }
    double products = 0;
    for (const Span& span : spans) products += (span.mean - x.mean) * (span.target - y.mean);
    return products * products > 0.998 * x.squares * y.squares && x.squares > 0;
  }
  std::map<double, FeatureSummary> classes;
  for (const Span& span : spans)
    classes[span.target].Merge({.count = 1, .low = span.low, .high = span.high});
  std::vector<std::pair<float, float>> ranges;
  ranges.reserve(classes.size());
  for (const auto& range : classes) ranges.emplace_back(range.second.low, range.second.high);
  std::ranges::sort(ranges);
  return ranges.size() > 1 && std::ranges::adjacent_find(ranges, [](const auto& a, const auto& b) {
                                return a.second >= b.first;
                              }) == ranges.end();
}

}  // namespace

std::string Overview(const Dataset& data) {
  const Columns& columns = data.schema.columns;
  std::string line = Text(data.path, ": ", data.size(), " bags, ", data.instances(), " instances, ",
                          data.width(), " features");
  for (const Role role : {kBag, kLabel, kInstance}) {
    if (columns.has(role))
      line += Text("; the ", kRoleNames[role], " is ", ColumnName(columns, columns.roles[role]));
  }
  return line;
}

nlohmann::ordered_json DescribeLayout(const Dataset& data) {
  const Columns& columns = data.schema.columns;
  nlohmann::ordered_json layout = {{"format", data.format}};
  std::vector<bool> is_used(columns.count);
  for (const Role role : {kBag, kLabel, kInstance, kGroup, kFold}) {
    if (!columns.has(role)) continue;
    layout["columns"][std::string(kRoleNames[role])] = ColumnName(columns, columns.roles[role]);
    is_used[columns.roles[role]] = true;
  }
  for (const int column : columns.features) is_used[column] = true;
  if (!columns.features.empty())
    layout["columns"]["features"] = ColumnName(columns, columns.features.front()) + " to " +
                                    ColumnName(columns, columns.features.back());
  for (int c = 0; c < columns.count; ++c) {
    if (!is_used[c]) layout["columns"]["unused"].push_back(ColumnName(columns, c));
  }
  Indices sizes;
  for (const Bag& bag : data.bags) sizes.push_back(bag.size);
  const double median =
      sheaf::ReduceMedian(Cast(sheaf::FromVector(sizes, {data.size()}), sheaf::DataType::Float64))
          .Item<double>();
  layout["bag_sizes"] = {{"smallest", std::ranges::min(sizes)},
                         {"median", median},
                         {"largest", std::ranges::max(sizes)}};
  layout["missing_values"] = data.missing;
  return layout;
}

nlohmann::ordered_json DescribeTask(const Problem& problem) {
  if (problem.task.is_regression()) {
    const auto [low, high] = std::ranges::minmax(problem.targets);
    return {{"task", "regression"}, {"labels", {{"smallest", low}, {"largest", high}}}};
  }
  nlohmann::ordered_json task = {{"task", "classification"}};
  for (const std::string& name : problem.task.classes)
    task["classes"][name] = std::ranges::count(problem.data.bags, name, &Bag::label);
  if (problem.task.is_binary()) task["positive_class"] = problem.task.classes[1];
  return task;
}

std::optional<std::string> RareClassNote(const Problem& problem) {
  const std::vector<std::string>& classes = problem.task.classes;
  const std::vector<int64_t> sizes = problem.ClassSizes(Count(problem.data.size()));
  for (size_t c = 0; c < classes.size(); ++c) {
    if (3 * sizes[c] * std::ssize(classes) < problem.data.size())
      return Text("class ", Quoted(classes[c]), " has only ", sizes[c],
                  " of the bags, so it will seldom be predicted; --balance gives each class the "
                  "same weight");
  }
  return std::nullopt;
}

std::vector<std::string> Warnings(const Problem& problem) {
  const Dataset& data = problem.data;
  const Columns& columns = data.schema.columns;
  std::vector<std::vector<Span>> spans(data.width());
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    const Summary summary = data.SummaryOf(bag);
    for (int64_t f = 0; f < data.width(); ++f) {
      if (summary[f].count > 0)
        spans[f].push_back({summary[f].low, summary[f].high, static_cast<float>(summary[f].mean),
                            problem.targets[bag]});
    }
  }
  std::vector<std::string> warnings;
  for (int64_t f = 0; f < data.width(); ++f) {
    const char* fault = spans[f].empty() ? "holds no values"
                        : LooksLikeLabel(problem.task, spans[f])
                            ? "looks like a copy of the label, which it gives away by itself"
                        : LooksLikeId(data, f, spans[f]) ? "looks like an id"
                                                         : nullptr;
    if (fault == nullptr) continue;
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
  for (int c = 0; c < std::ssize(columns.names) && !columns.has(kGroup) && !columns.has(kFold);
       ++c) {
    static const std::set<std::string> groups = {"case_id", "patient", "patient_id", "subject",
                                                 "subject_id"};
    if (c != columns.roles[kBag] && groups.contains(Lower(columns.names[c])))
      warnings.push_back(Text(ColumnName(columns, c),
                              " looks like a group; without --group-column ", c + 1,
                              ", cv may train and test on bags of the same one"));
  }
  return warnings;
}

}  // namespace mil

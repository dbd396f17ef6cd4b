#include "mil/inspect.h"

#include <algorithm>
#include <iostream>

#include "mil/commands.h"
#include "mil/terminal.h"
#include "sheaf/mil/data/outline.h"
#include "sheaf/mil/jobs/setup.h"

namespace sheaf::mil {
namespace {

int64_t FeaturesOf(const Cohort& data) {
  int64_t features = data.width();
  for (const TreeLevel& level : data.schema.tree.levels) features += std::ssize(level.fields);
  return features;
}

/// The kinds of each field, by its path.
Results DescribeFields(const TreeSchema& tree) {
  std::map<std::string, std::vector<std::string_view>> kinds;
  for (int l = 0; l < std::ssize(tree.levels); ++l) {
    if (l != 0) kinds[tree.PathOf(l)].emplace_back("list");
    for (int f = 0; f < std::ssize(tree.levels[l].fields); ++f)
      kinds[tree.PathOf(l, f)].push_back(NameOf(tree.levels[l].fields[f].kind));
  }
  return kinds;
}

Results DescribeTask(const Problem& problem, size_t t) {
  const Task& task = problem.tasks[t];
  if (!task.has_classes()) {
    const auto [low, high] = std::ranges::minmax(problem.targets[t]);
    const Results range = {{"smallest", low}, {"largest", high}};
    if (task.is_survival)
      return {{"task", "survival"},
              {"times", range},
              {"events", std::ranges::count(problem.events, true)}};
    return {{"task", "regression"}, {"labels", range}};
  }
  Results described = {{"task", "classification"}};
  // Looking each name up would take time by the square of their number.
  Results::object_t classes;
  const std::vector<int64_t> sizes = problem.ClassSizes(t, Count(problem.data.size()));
  for (size_t c = 0; c < sizes.size(); ++c) classes.emplace_back(task.classes[c], sizes[c]);
  described["classes"] = std::move(classes);
  if (task.is_binary()) described["positive_class"] = task.classes[1];
  return described;
}

}  // namespace

Results Describe(const Cohort& data) {
  return {{"bags", data.size()}, {"instances", data.instances()}, {"features", FeaturesOf(data)}};
}

std::string Overview(const Cohort& data) {
  const Columns& columns = data.schema.columns;
  std::string line = Text(EscapeControls(data.path), ": ", data.size(), " bags, ", data.instances(),
                          " instances, ", FeaturesOf(data), " features");
  for (const Role role : {kBag, kMerge, kLabel, kInstance}) {
    if (columns.has(role))
      line += Text("; the ", kRoleNames[role], " is ", ColumnName(columns, columns.roles[role]));
    if (role == kLabel && !columns.more_labels.empty())
      line += Text(", with ", columns.more_labels.size(), " more");
  }
  return line;
}

Results DescribeLayout(const Cohort& data) {
  const Columns& columns = data.schema.columns;
  Results layout = {{"format", data.format}};
  std::vector<bool> is_used(columns.count);
  for (const int column : columns.Described()) is_used[column] = true;
  for (const Role role : kRoles) {
    if (!columns.has(role)) continue;
    layout["columns"][role == kMerge ? "merged_by" : std::string(kRoleNames[role])] =
        ColumnName(columns, columns.roles[role]);
  }
  for (const int column : columns.more_labels)
    layout["columns"]["more_labels"].push_back(ColumnName(columns, column));
  Results::object_t categories;
  for (const auto& [feature, names] : data.schema.categories)
    categories.emplace_back(ColumnName(columns, columns.features[feature]), names.size());
  if (!categories.empty()) layout["categories"] = std::move(categories);
  for (const int column : columns.features) is_used[column] = true;
  for (const int column : columns.fields) is_used[column] = true;
  if (!columns.features.empty())
    layout["columns"]["features"] = ColumnName(columns, columns.features.front()) + " to " +
                                    ColumnName(columns, columns.features.back());
  for (int c = 0; c < columns.count; ++c) {
    if (!is_used[c]) layout["columns"]["unused"].push_back(ColumnName(columns, c));
  }
  if (const int64_t groups = std::ssize(data.GroupsOf(Count(data.size()))); groups < data.size())
    layout["groups"] = groups;
  Indices sizes;
  for (const Bag& bag : data.bags) sizes.push_back(bag.size);
  const double median =
      ReduceMedian(Cast(FromVector(sizes, {data.size()}), DataType::Float64)).Item<double>();
  layout["bag_sizes"] = {{"smallest", std::ranges::min(sizes)},
                         {"median", median},
                         {"largest", std::ranges::max(sizes)}};
  if (data.has_matrix()) layout["missing_values"] = data.missing;
  return layout;
}

Results DescribeSplits(const Cohort& data) {
  Results splits;
  for (size_t split = 0; split < data.splits.size(); ++split) {
    for (const Part part : {Part::Training, Part::Validation, Part::Test})
      splits["splits"][data.splits[split]][NameOf(part)] = std::ranges::count_if(
          data.bags, [&](const Bag& bag) { return bag.parts[split] == part; });
  }
  return data.splits.empty() ? Results::object() : splits;
}

Results DescribeTasks(const Problem& problem) {
  if (problem.tasks.size() == 1) return DescribeTask(problem, 0);
  Results tasks = {{"task", "several"}};
  for (size_t t = 0; t < problem.tasks.size(); ++t)
    tasks["tasks"][problem.tasks[t].name] = DescribeTask(problem, t);
  return tasks;
}

void InspectCommand(const Arguments& arguments) {
  if (!arguments.ranks->is_first()) return;
  // The warnings are among the results.
  Notices notices = PrintedNotices(false);
  const Dataset bags = Open(arguments.file, arguments.reading);
  Cohort data = bags.origin().Read({}, notices);
  Results results = Describe(data);
  results.update(DescribeLayout(data));
  data.DropEmptyBags();
  try {
    SettleSplits(data);
    results.update(DescribeSplits(data));
    results.update(DescribeTasks(ProblemOf(data, bags.origin(), false, notices)));
  } catch (const InputError& error) {
    // What was understood so far is what the user needs to correct the flags.
    notices.Warn("refusal", "this file cannot be trained on as it is: ", MessageOf(error));
  }
  results["warnings"] = WarningsAmong(notices);
  if (arguments.json) results["notices"] = ResultsOf(notices);
  if (arguments.json && data.has_trees()) results["fields"] = DescribeFields(data.schema.tree);
  Print(std::cout, results, arguments.json);
  if (!arguments.json && data.has_trees()) std::cout << '\n' << OutlineOf(data);
}

}  // namespace sheaf::mil

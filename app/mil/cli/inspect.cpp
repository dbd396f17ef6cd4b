#include "mil/cli/inspect.h"

#include <algorithm>

#include "mil/data/columns.h"

namespace mil {

std::string Overview(const Dataset& data) {
  const Columns& columns = data.schema.columns;
  std::string line = Text(Inert(data.path), ": ", data.size(), " bags, ", data.instances(),
                          " instances, ", data.width(), " features");
  for (const Role role : {kBag, kLabel, kInstance}) {
    if (columns.has(role))
      line += Text("; the ", kRoleNames[role], " is ", ColumnName(columns, columns.roles[role]));
  }
  return line;
}

Results DescribeLayout(const Dataset& data) {
  const Columns& columns = data.schema.columns;
  Results layout = {{"format", data.format}};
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

Results DescribeTask(const Problem& problem) {
  if (problem.task.is_regression()) {
    const auto [low, high] = std::ranges::minmax(problem.targets);
    return {{"task", "regression"}, {"labels", {{"smallest", low}, {"largest", high}}}};
  }
  Results task = {{"task", "classification"}};
  // Looking each name up would take time by the square of their number.
  Results::object_t classes;
  const std::vector<int64_t> sizes = problem.ClassSizes(Count(problem.data.size()));
  for (size_t c = 0; c < sizes.size(); ++c) classes.emplace_back(problem.task.classes[c], sizes[c]);
  task["classes"] = std::move(classes);
  if (problem.task.is_binary()) task["positive_class"] = problem.task.classes[1];
  return task;
}

}  // namespace mil

#include "sheaf/mil/trees/planting.h"

#include <algorithm>

#include "sheaf/mil/trees/filling.h"
#include "sheaf/mil/trees/inferring.h"

namespace sheaf::mil {
namespace {

/// Drops the rows that no row of the parent has, which must not bear on the schema.
void Prune(Branch& list) {
  Indices moved(list.rows, -1), kept;
  int64_t reached = 0;
  for (const RowRange& range : list.ranges) {
    if (range.size() != 0 && std::exchange(moved[range.begin], reached) < 0)
      reached += range.size();
  }
  if (reached == list.rows) return;
  std::ranges::fill(moved, -1);
  for (RowRange& range : list.ranges) {
    if (range.size() == 0) {
      range = {};
      continue;
    }
    int64_t& first = moved[range.begin];
    if (first < 0) {
      first = std::ssize(kept);
      for (int64_t row = range.begin; row < range.end; ++row) kept.push_back(row);
    }
    range = {first, first + range.size()};
  }
  list.Select(kept);
}

/// Says which fields the data has and the model does not, and the other way round.
void CompareWithModel(Branch& root, const SampleDates& dates, const TreeOptions& options,
                      const Place& place, Notices& notices) {
  const TreeSchema& schema = *options.expected();
  const std::set<std::string> known = schema.Paths();
  std::set<std::string> present;
  std::vector<std::string> unseen, absent;
  ForEachBranch(root, [&](const BranchPath& trail) {
    if (trail.branch().rows == 0) return;
    if (known.contains(trail.row_path)) present.insert(trail.row_path);
    for (const Leaf& field : trail.branch().fields) {
      const std::string path = trail.PathOf(field);
      if (known.contains(path)) {
        present.insert(path);
      } else if (!field.is_unused && !field.is_key && &field != dates.field) {
        unseen.push_back(Quoted(path));
      }
    }
  });
  for (const std::string& path : known) {
    // An empty list lacks nothing.
    const size_t end = path.rfind("[]");
    if (!present.contains(path) && !path.ends_with("[]") &&
        (end == std::string::npos || present.contains(path.substr(0, end + 2))))
      absent.push_back(Quoted(path));
  }
  if (present.empty() && !unseen.empty() && !options.features.allows_unseen)
    place.Refuse("there is none of the model's fields, such as ", Quoted(*known.begin()),
                 ", but only others, such as ", unseen[0], "; correct that, or pass ",
                 Setting{"allow_unseen"});
  if (!absent.empty())
    notices.Warn("absent_fields",
                 "no sample has these of the model's fields, so they count as missing: ",
                 Listed(absent, ", "));
  if (!unseen.empty())
    notices.Add("unused_column", "these are not among the model's fields: ", Listed(unseen, ", "));
}

}  // namespace

void Plant(Branch root, Cohort& data, const TreeOptions& options, Notices& notices) {
  const Place place{data.path};
  const TreeSchema* const expected = options.expected();
  const bool has_matrix = data.width() != 0 || (data.size() != 0 && !data.bags[0].sources.empty());
  if (expected != nullptr && !has_matrix && options.features.expected->width != 0)
    place.Refuse("the model takes bags of instances with ", options.features.expected->Sources(),
                 " features, but these samples have none");

  Indices samples;
  for (const Bag& bag : data.bags) samples.push_back(bag.position);
  root.Select(samples);
  ForEachBranch(root, [](const BranchPath& trail) {
    Branch& branch = trail.branch();
    if (!trail.is_root()) Prune(branch);
    for (Leaf& field : branch.fields)
      field.parsed.emplace(field.cells, branch.rows, field.own_name());
  });
  const SampleDates dates = DatesOfSamples(root, data, options);
  if (expected != nullptr && expected->empty()) return;
  if (expected != nullptr) CompareWithModel(root, dates, options, place, notices);
  TreeSchema schema =
      expected != nullptr ? *expected : InferSchema(root, dates, data, options, notices);
  if (schema.levels.size() == 1 && schema.levels[0].fields.empty()) {
    if (has_matrix) return;
    place.Refuse("no field is left for features; name one with ", Setting{"feature_column"});
  }
  Forest forest = FillForest(root, schema, dates, options.features, place, notices);
  root = {};
  SetForest(data, std::move(schema), std::move(forest), has_matrix);
}

}  // namespace sheaf::mil

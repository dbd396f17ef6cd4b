#include "sheaf/mil/trees/bag_columns.h"

#include <algorithm>

#include "sheaf/mil/data/names.h"

namespace sheaf::mil {
namespace {

/// Whether two samples' lists are the same rows, or begin or end with the same values.
bool ShareRows(const Branch& list, int64_t a, int64_t b) {
  const RowRange first = list.ranges[a], second = list.ranges[b];
  const auto are_same = [&](int64_t one, int64_t other) {
    return std::ranges::all_of(list.fields,
                               [&](const Leaf& field) { return field.cells.AreSame(one, other); });
  };
  return first == second || (list.fields.size() > 1 && (are_same(first.begin, second.begin) ||
                                                        are_same(first.end - 1, second.end - 1)));
}

/// Whether nearly all the pairs of samples that have rows in some list share them.
bool ShareHistories(const Branch& root, const std::vector<std::pair<int64_t, int64_t>>& pairs) {
  return std::ranges::any_of(root.lists, [&](const Branch& list) {
    int64_t filled = 0, shared = 0;
    for (const auto& [a, b] : pairs) {
      if (list.ranges[a].size() == 0 || list.ranges[b].size() == 0) continue;
      ++filled;
      shared += ShareRows(list, a, b) ? 1 : 0;
    }
    return 10 * shared > 9 * filled;
  });
}

}  // namespace

std::string BagColumn::TextOf(int64_t sample) const {
  const int64_t row = rows.empty() ? sample : rows[sample];
  return row < 0 ? "" : field->cells.TextAt(row);
}

TreeOptions FollowSettings(Branch& root, const TreeOptions& options) {
  std::set<std::string> used;
  const auto is_named = [&](const std::vector<std::string>& settings, const BranchPath& trail,
                            const Member& member) {
    bool is_found = false;
    for (const std::string& setting : settings) {
      if (!IsCovered(setting, trail.PathOf(member), member)) continue;
      used.insert(setting);
      is_found = true;
    }
    return is_found;
  };
  ForEachBranch(root, [&](const BranchPath& trail) {
    for (Leaf& field : trail.branch().fields) {
      field.is_coded = is_named(options.coded, trail, field);
      field.is_wanted = is_named(options.wanted, trail, field) || field.is_coded;
      field.is_unused =
          (is_named(options.ignored, trail, field) && !field.is_wanted) || trail.branch().is_unused;
    }
    for (Branch& list : trail.branch().lists)
      list.is_unused = is_named(options.ignored, trail, list) || trail.branch().is_unused;
  });
  TreeOptions unknown = options;
  for (std::vector<std::string>* settings : {&unknown.ignored, &unknown.wanted, &unknown.coded})
    std::erase_if(*settings, [&](const std::string& setting) { return used.contains(setting); });
  return unknown;
}

std::vector<BagColumn> BagColumnsOf(Branch& root,
                                    const std::function<bool(std::string_view)>& may_take) {
  std::vector<BagColumn> columns;
  ForEachBranch(root, [&](const BranchPath& trail) {
    for (Leaf& field : trail.branch().fields) {
      if (field.is_element || (field.repeats_key && !field.is_wanted)) continue;
      if (trail.is_root()) {
        columns.push_back({&field, field.name});
        continue;
      }
      const Cells& cells = field.cells;
      Indices rows = OneRowOfEach(
          trail, [&](int64_t row) { return cells.Has(row); },
          [&](int64_t a, int64_t b) { return cells.AreSame(a, b) ? a : -1; });
      if (std::ranges::any_of(rows, [](int64_t row) { return row >= 0; }))
        columns.push_back({&field, trail.PathOf(field), std::move(rows)});
    }
  });
  // The samples' records come before their lists.
  std::map<std::string, int> namesakes;
  for (const bool is_listed : {false, true}) {
    const auto is_due = [&](const BagColumn& column) { return column.rows.empty() != is_listed; };
    for (const BagColumn& column : columns)
      namesakes[Lower(column.field->own_name())] += is_due(column) ? 1 : 0;
    for (BagColumn& column : columns) {
      const std::string_view name = column.field->own_name();
      if (is_due(column) && !name.empty() && namesakes[Lower(name)] == 1 && may_take(name))
        column.title = name;
    }
  }
  return columns;
}

int SharedHistory(const Branch& root, const std::vector<BagColumn>& columns) {
  // With fewer it is a shop or a region, say, and would leave too few groups for folds.
  constexpr size_t kFewestSubjects = 10;
  int best = Columns::kNone;
  std::pair<bool, size_t> finest = {false, 0};
  for (int c = 0; c < std::ssize(columns) && columns[c].rows.empty(); ++c) {
    const Leaf& field = *columns[c].field;
    const Name name(field.own_name());
    if (!field.is_key && !name.IsId()) continue;
    ByText<int64_t> last_of;
    std::vector<std::pair<int64_t, int64_t>> pairs;
    for (int64_t sample = 0; sample < root.rows; ++sample) {
      if (!field.cells.Has(sample)) continue;
      const auto [last, is_new] = last_of.try_emplace(field.cells.TextAt(sample), sample);
      if (!is_new) pairs.emplace_back(std::exchange(last->second, sample), sample);
    }
    // Two kinds of subject would together chain all the samples into one group.
    const std::pair rank(name.IsSubjectId(), last_of.size());
    if (pairs.empty() || last_of.size() < kFewestSubjects || rank <= finest ||
        !(name.IsSubjectId() || ShareHistories(root, pairs)))
      continue;
    best = c;
    finest = rank;
  }
  return best;
}

}  // namespace sheaf::mil

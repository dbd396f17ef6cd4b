#include "sheaf/mil/trees/link.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

/// A column of the tables so far.
struct FoundKey {
  BranchPath trail;
  Leaf* field = nullptr;
};

FoundKey FindKey(Branch& root, const std::string& name) {
  FoundKey best;
  std::tuple<int, size_t, size_t, bool> first;
  ForEachBranch(root, [&](const BranchPath& trail) {
    for (Leaf& field : trail.branch().fields) {
      const std::tuple rank(field.table, trail.branches.size(), field.record_size,
                            field.own_name() != name);
      if (!IsCalled(name, trail.PathOf(field), field) || (best.field != nullptr && first <= rank))
        continue;
      best = {trail, &field};
      first = rank;
    }
  });
  return best;
}

/// Numbers the distinct keys. `7` and `7.0` are one.
class KeyNumbers {
 public:
  int64_t size() const { return std::ssize(of_numbers_) + std::ssize(of_texts_); }

  /// Each row's number, or -1 if its key is missing, or is unknown and is not to be `added`.
  Indices Of(const Cells& cells, int64_t rows, bool adds) {
    const auto find = [&](auto& known, const auto& key) -> int64_t {
      if (adds) return known.try_emplace(key, size()).first->second;
      const auto found = known.find(key);
      return found == known.end() ? -1 : found->second;
    };
    Indices numbers(rows, -1);
    for (int64_t row = 0; row < rows; ++row) {
      if (row > 0 && cells.AreSame(row, row - 1)) {
        numbers[row] = numbers[row - 1];
      } else if (std::abs(cells.NumberAt(row)) < kLargestExactKey) {
        numbers[row] = find(of_numbers_, cells.NumberAt(row));
      } else if (cells.Has(row)) {
        numbers[row] = find(of_texts_, cells.TextAt(row));
      }
    }
    return numbers;
  }

 private:
  std::unordered_map<double, int64_t> of_numbers_;
  ByText<int64_t> of_texts_;
};

std::string FreeName(const Branch& branch, const std::string& wanted, const std::string& key) {
  const auto is_taken = [&](const std::string& name) {
    const auto has_it = [&](const Member& member) {
      return member.name == name || member.name.starts_with(name + '.');
    };
    return std::ranges::any_of(branch.fields, has_it) || std::ranges::any_of(branch.lists, has_it);
  };
  std::string name = wanted;
  while (is_taken(name)) name += '_' + key;
  return name;
}

void NoteUnmatched(const Indices& keys, const FoundKey& found, const Link& link, bool trains,
                   Notices& notices) {
  const auto first = std::ranges::find(keys, -1);
  if (first == keys.end()) return;
  const int64_t unmatched = std::count(first, keys.end(), -1);
  const std::string path = Quoted(found.trail.PathOf(*found.field)),
                    example = Quoted(found.field->cells.TextAt(first - keys.begin()));
  const bool are_all = unmatched == std::ssize(keys);
  const std::string message = are_all
                                  ? Text("no value of ", path, ", such as ", example, ", has a row")
                                  : Text(unmatched, " of ", keys.size(), " values of ", path,
                                         ", such as ", example, ", have no row");
  if (are_all && trains) Place{link.file}.Refuse(message, " here; check ", Setting{"link"});
  if (are_all) {
    notices.Warn("unmatched_keys", message, " in ", EscapeControls(link.file));
  } else {
    notices.Add("unmatched_keys", message, " in ", EscapeControls(link.file));
  }
}

}  // namespace

void JoinTable(Branch& root, Branch table, const Link& link, const TreeSchema* expected,
               Notices& notices) {
  const Place place{link.file};
  const auto own = [&](const std::string& name) {
    const FoundKey found = FindKey(table, name);
    return found.field != nullptr && found.trail.is_root() ? found.field : nullptr;
  };
  const bool is_swapped = own(link.key) == nullptr || (own(link.other) != nullptr &&
                                                       FindKey(root, link.other).field == nullptr);
  const std::string& theirs = is_swapped ? link.key : link.other;
  Leaf* const key = own(is_swapped ? link.other : link.key);
  // Documents without any rows have no names either.
  if (key == nullptr && table.rows == 0 && expected != nullptr) return;
  if (key == nullptr)
    place.Refuse("there is no column ", Quoted(link.key), " for ", Setting{"link"}, " to join by");
  const FoundKey found = FindKey(root, theirs);
  if (found.field == nullptr)
    place.Refuse("no earlier table has the key ", Quoted(theirs),
                 "; give the links in order, or "
                 "its other name as in ",
                 Setting{"link", EscapeControls(link.file + ':' + key->name) + "=OTHER"});
  if (root.Paths() + table.Paths() > kMostPaths)
    place.Refuse("the tables have more than ", kMostPaths, " columns together");
  if (std::ssize(found.trail.branches) > kMostDepth)
    place.Refuse("lists would lie more than ", kMostDepth, " deep");

  Branch& parent = found.trail.branch();
  KeyNumbers numbers;
  const Indices of_rows = numbers.Of(key->cells, table.rows, true);
  const Indices of_parents = numbers.Of(found.field->cells, parent.rows, false);
  NoteUnmatched(of_parents, found, link, expected == nullptr, notices);
  ForEachBranch(table, [&](const BranchPath& trail) {
    trail.branch().table = link.number;
    for (Leaf& field : trail.branch().fields) field.table = link.number;
  });
  const std::string record(found.field->record());
  const std::string name = FreeName(parent, record + link.name, key->name);
  const bool is_list = numbers.size() + std::ranges::count(of_rows, -1) < table.rows ||
                       (expected != nullptr &&
                        expected->Paths().contains(PathIn(found.trail.row_path, name) + "[]"));
  key->repeats_key = key->is_key = found.field->is_key = true;
  if (!is_list) {
    Indices row_of(numbers.size()), rows;
    for (int64_t row = 0; row < table.rows; ++row) {
      if (of_rows[row] >= 0) row_of[of_rows[row]] = row;
    }
    for (const int64_t number : of_parents) rows.push_back(number < 0 ? -1 : row_of[number]);
    table.name = name;
    return parent.AddRecord(std::move(table), rows, place);
  }
  const std::vector<RowRange> ranges = table.GroupBy(of_rows, numbers.size());
  for (const int64_t number : of_parents)
    table.ranges.push_back(number < 0 ? RowRange() : ranges[number]);
  table.name = name;
  table.record_size = record.size();
  parent.lists.push_back(std::move(table));
}

}  // namespace sheaf::mil

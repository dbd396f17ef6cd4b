#include "sheaf/mil/trees/shaping.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

/// Moves those that are `name` or lie in that record, under the names that they have within it.
template <class T>
std::vector<T> TakeMembers(std::vector<T>& members, const std::string& name, bool takes_itself) {
  const std::string record = name + '.';
  const auto stays = [&](const T& member) {
    return !(takes_itself && member.name == name) && !member.record().starts_with(record);
  };
  if (std::ranges::all_of(members, stays)) return {};
  const auto rest = std::stable_partition(members.begin(), members.end(), stays);
  std::vector<T> taken(std::make_move_iterator(rest), std::make_move_iterator(members.end()));
  members.erase(rest, members.end());
  for (T& member : taken) {
    member.record_size = member.name == name ? 0 : member.record_size - record.size();
    member.name.erase(0, record.size());
  }
  return taken;
}

void Enlist(Branch& branch, const std::string& name) {
  Branch singles;
  singles.fields = TakeMembers(branch.fields, name, true);
  singles.lists = TakeMembers(branch.lists, name, false);
  if (singles.fields.empty() && singles.lists.empty()) return;
  if (branch.ListNamed(name) == nullptr) {
    Branch& list = branch.lists.emplace_back();
    list.name = name;
    list.ranges.resize(branch.rows);
  }
  Branch& list = *branch.ListNamed(name);
  Indices filled;
  for (int64_t row = 0; row < branch.rows; ++row) {
    const auto has_value = [&](const Leaf& field) { return field.cells.Has(row); };
    const auto has_rows = [&](const Branch& inner) { return inner.ranges[row].size() != 0; };
    if (list.ranges[row].size() != 0 || (std::ranges::none_of(singles.fields, has_value) &&
                                         std::ranges::none_of(singles.lists, has_rows)))
      continue;
    const int64_t at = list.rows + std::ssize(filled);
    list.ranges[row] = {at, at + 1};
    filled.push_back(row);
  }
  singles.Select(filled);
  list.Append(singles);
}

/// Whether a list is to be a record, as a linked table with unique keys is. A model that has these
/// `known` paths, unless that is null, decides.
bool IsRecord(const Branch& list, const std::string& path, const std::set<std::string>* known) {
  // Fewer lists may be so short by chance.
  constexpr int64_t kFewestRows = 20;
  if (list.name.empty() || list.is_of_files ||
      std::ranges::count(list.lists, "", &Branch::name) != 0)
    return false;
  if (known == nullptr)
    return std::ranges::count(list.ranges, 1, &RowRange::size) >= kFewestRows &&
           std::ranges::max(list.ranges, {}, &RowRange::size).size() == 1;
  const auto next = known->lower_bound(path + '.');
  return !known->contains(path + "[]") &&
         (known->contains(path) || (next != known->end() && next->starts_with(path + '.')));
}

/// Returns whether any list became a record.
bool MakeRecords(const BranchPath& trail, const std::set<std::string>* known, bool takes_last,
                 const Place& place) {
  Branch& branch = trail.branch();
  std::vector<Branch> records;
  for (Branch& list : std::exchange(branch.lists, {}))
    (IsRecord(list, trail.PathOf(list), known) ? records : branch.lists).push_back(std::move(list));
  for (Branch& record : records) {
    Indices rows;
    for (const RowRange& range : record.ranges) {
      if (range.size() > 1 && !takes_last)
        place.Refuse("the model takes one row of ", Quoted(trail.PathOf(record)),
                     ", but here there are ", range.size(), "; ", Setting{"allow_unseen"},
                     " takes the last");
      rows.push_back(range.size() == 0 ? -1 : range.end - 1);
    }
    branch.AddRecord(std::move(record), rows, place);
  }
  return !records.empty();
}

/// Gives those whose names differ from a model's only in letter case the model's `spellings`.
template <class T>
void Respell(std::vector<T>& members, const std::map<std::string, std::string>& spellings) {
  std::set<std::string> names;
  for (const T& member : members) names.insert(member.name);
  for (T& member : members) {
    const auto known = spellings.find(Lower(member.name));
    if (known != spellings.end() && names.insert(known->second).second) member.name = known->second;
  }
}

/// What a model has in the rows of one level.
struct ModelsLevel {
  std::map<std::string, std::string> spellings;  ///< By their lower case.
  std::set<std::string> lists;
};

/// By the paths of their rows.
std::map<std::string, ModelsLevel> LevelsOf(const TreeSchema& schema) {
  std::map<std::string, ModelsLevel> levels;
  std::vector<std::string> paths;
  const auto add = [](ModelsLevel& level, const std::string& name) {
    // Of two that differ only so, neither can be told.
    const auto [at, is_new] = level.spellings.emplace(Lower(name), name);
    if (!is_new && at->second != name) level.spellings.erase(at);
  };
  for (const TreeLevel& level : schema.levels) {
    const bool is_list = !paths.empty();
    paths.push_back(is_list ? PathIn(paths[level.parent], level.name) + "[]" : "");
    for (const TreeField& field : level.fields) add(levels[paths.back()], field.name);
    if (!is_list) continue;
    add(levels[paths[level.parent]], level.name);
    levels[paths[level.parent]].lists.insert(level.name);
  }
  return levels;
}

/// The one length of a list of plain numbers, or 0.
int64_t WidthAsVector(const Branch& list) {
  if (!list.lists.empty() || list.fields.size() != 1 || !list.fields[0].name.empty()) return 0;
  const ParsedCells parsed(list.fields[0].cells, list.rows, "");
  int64_t width = 0;
  for (const RowRange& range : list.ranges) {
    if (width == 0) width = range.size();
    if (range.size() != 0 && range.size() != width) return 0;
  }
  return width > 1 && parsed.words == 0 && parsed.dates == 0 ? width : 0;
}

void AddElements(Branch& branch, Branch& list, int64_t width) {
  const Leaf* const values = list.FieldNamed("");
  for (int64_t place = 0; values != nullptr && place < width; ++place) {
    Leaf element = {list};
    element.name += Text('[', place, ']');
    element.is_element = true;
    for (int64_t row = 0; row < branch.rows; ++row) {
      if (const RowRange range = list.ranges[row]; place < range.size())
        element.cells.SetNumber(row, values->cells.NumberAt(range.begin + place));
    }
    branch.fields.push_back(std::move(element));
  }
}

}  // namespace

void Reshape(Branch& root, const TreeOptions& options, const Place& place) {
  const TreeSchema* const expected = options.expected();
  // So few numbers of a sample could as well be a bag, and are taken in both ways.
  constexpr int64_t kMostInBag = 100;
  const TreeSchema schema = expected != nullptr ? *expected : TreeSchema();
  const std::set<std::string> known = schema.Paths();
  std::map<std::string, ModelsLevel> levels = LevelsOf(schema);
  int64_t room = kMostPaths - root.Paths();
  ForEachBranch(root, [&](const BranchPath& trail) {
    Branch& branch = trail.branch();
    const ModelsLevel& of_model = levels[trail.row_path];
    do {
      Respell(branch.fields, of_model.spellings);
      Respell(branch.lists, of_model.spellings);
      std::set<std::string> names = of_model.lists;
      for (const Branch& list : branch.lists) names.insert(list.name);
      for (const std::string& name : names) Enlist(branch, name);
    } while (MakeRecords(trail, expected != nullptr ? &known : nullptr,
                         options.features.allows_unseen, place));

    std::set<std::string> vectors;
    for (Branch& list : branch.lists) {
      const std::string path = trail.PathOf(list);
      int64_t width = expected != nullptr ? 0 : WidthAsVector(list);
      while (known.contains(Text(path, '[', width, ']'))) ++width;
      if (width == 0 || (expected == nullptr && width > room)) continue;
      room -= width;
      AddElements(branch, list, width);
      if (expected != nullptr ? !known.contains(path + "[]")
                              : !trail.is_root() || width > kMostInBag)
        vectors.insert(list.name);
    }
    std::erase_if(branch.lists, [&](const Branch& list) { return vectors.contains(list.name); });
  });
}

}  // namespace sheaf::mil

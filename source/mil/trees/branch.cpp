#include "sheaf/mil/trees/branch.h"

#include <algorithm>

namespace sheaf::mil {
namespace {

template <class T>
T* MemberNamed(std::vector<T>& members, std::string_view name) {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

/// For each of `others`, the place of its namesake among `members`, which is added if it is absent.
template <class T>
Indices Namesakes(std::vector<T>& members, const std::vector<T>& others) {
  ByText<int64_t> place_of;
  for (const T& member : members) place_of.emplace(member.name, std::ssize(place_of));
  Indices places;
  for (const T& other : others) {
    const auto [at, is_new] = place_of.emplace(other.name, std::ssize(members));
    if (is_new) static_cast<Member&>(members.emplace_back()) = other;
    places.push_back(at->second);
  }
  return places;
}

void VisitFrom(const BranchPath& trail, const std::function<void(const BranchPath&)>& visit) {
  visit(trail);
  for (Branch& list : trail.branch().lists) VisitFrom(trail.Into(list), visit);
}

std::string WithoutBrackets(std::string_view path) {
  std::string plain = Lower(path);
  for (size_t at = 0; (at = plain.find("[]", at)) != std::string::npos;) plain.erase(at, 2);
  return plain;
}

}  // namespace

Leaf* Branch::FieldNamed(std::string_view wanted) { return MemberNamed(fields, wanted); }
Branch* Branch::ListNamed(std::string_view wanted) { return MemberNamed(lists, wanted); }

int64_t Branch::Paths() const {
  int64_t paths = std::ssize(fields);
  for (const Branch& list : lists) paths += 1 + list.Paths();
  return paths;
}

void Branch::Select(const Indices& kept) {
  for (Leaf& field : fields) field.cells.Select(kept);
  const auto select = [&]<class T>(std::vector<T>& values) {
    std::vector<T> taken(kept.size());
    std::ranges::transform(kept, taken.begin(),
                           [&](int64_t row) { return row < 0 ? T() : values[row]; });
    values = std::move(taken);
  };
  for (Branch& list : lists) select(list.ranges);
  if (!lines.empty()) select(lines);
  rows = std::ssize(kept);
}

void Branch::Append(const Branch& other) {
  const Indices of_fields = Namesakes(fields, other.fields),
                of_lists = Namesakes(lists, other.lists);
  for (size_t f = 0; f < of_fields.size(); ++f)
    fields[of_fields[f]].cells.Append(rows, other.fields[f].cells);
  for (size_t l = 0; l < of_lists.size(); ++l) {
    Branch& list = lists[of_lists[l]];
    list.ranges.resize(rows);
    for (const auto [begin, end] : other.lists[l].ranges)
      list.ranges.push_back({list.rows + begin, list.rows + end});
    list.Append(other.lists[l]);
  }
  rows += other.rows;
  for (Branch& list : lists) list.ranges.resize(rows);
  lines.insert(lines.end(), other.lines.begin(), other.lines.end());
}

void Branch::AddRecord(Branch record, const Indices& chosen, const Place& place) {
  const auto width = static_cast<double>(record.fields.size() + 2 * record.lists.size());
  if (width * static_cast<double>(rows) > 1 << 30)
    place.Refuse("a copy of ", Quoted(record.name), " for each of ", rows,
                 " rows would be more than 2^30 values; remove some of its fields");
  record.lines.clear();
  record.Select(chosen);
  for (Leaf& field : record.fields) {
    Leaf& added = fields.emplace_back(std::move(field));
    if (added.name.empty()) {
      static_cast<Member&>(added) = record;
    } else {
      added.Enclose(record.name + '.');
    }
  }
  for (Branch& list : record.lists) lists.emplace_back(std::move(list)).Enclose(record.name + '.');
}

std::vector<RowRange> Branch::GroupBy(const Indices& keys, int64_t count) {
  std::vector<RowRange> of_keys(count);
  for (const int64_t key : keys) {
    if (key >= 0) ++of_keys[key].end;
  }
  int64_t total = 0;
  for (RowRange& range : of_keys) total += std::exchange(range, {total, total}).end;
  Indices order(total);
  for (int64_t row = 0; row < rows; ++row) {
    if (keys[row] >= 0) order[of_keys[keys[row]].end++] = row;
  }
  lines.clear();
  if (total != rows || !std::ranges::is_sorted(order)) Select(order);
  return of_keys;
}

BranchPath BranchPath::Into(Branch& list) const {
  BranchPath longer = {branches, PathOf(list) + "[]"};
  longer.branches.push_back(&list);
  return longer;
}

void ForEachBranch(Branch& root, const std::function<void(const BranchPath&)>& visit) {
  VisitFrom({{&root}}, visit);
}

Indices OneRowOfEach(const BranchPath& trail, const std::function<bool(int64_t)>& has,
                     const std::function<int64_t(int64_t, int64_t)>& choose) {
  Indices chosen;
  const auto of_row = [&](size_t depth, int64_t row) {
    return depth + 1 < trail.branches.size() ? chosen[row] : has(row) ? row : -1;
  };
  for (size_t depth = trail.branches.size() - 1; depth > 0; --depth) {
    // A long range is looked at once, however many rows share it.
    constexpr int64_t kLong = 16;
    std::unordered_map<int64_t, int64_t> of_range;
    Indices above;
    for (const RowRange& range : trail.branches[depth]->ranges) {
      int64_t& best = above.emplace_back(-1);
      if (const auto known = range.size() < kLong ? of_range.end() : of_range.find(range.begin);
          known != of_range.end()) {
        best = known->second;
        continue;
      }
      for (int64_t row = range.begin; row < range.end; ++row) {
        const int64_t next = of_row(depth, row);
        if (next < 0) continue;
        best = best < 0 ? next : choose(best, next);
        if (best < 0) return {};
      }
      if (range.size() >= kLong) of_range[range.begin] = best;
    }
    chosen = std::move(above);
  }
  for (int64_t row = 0; trail.is_root() && row < trail.branch().rows; ++row)
    chosen.push_back(of_row(0, row));
  return chosen;
}

bool IsCalled(std::string_view setting, std::string_view path, const Member& member) {
  const std::string wanted = WithoutBrackets(setting);
  return !wanted.empty() && (wanted == Lower(member.own_name()) || wanted == WithoutBrackets(path));
}

bool IsCovered(std::string_view setting, std::string_view path, const Member& member) {
  const std::string wanted = WithoutBrackets(setting), plain = WithoutBrackets(path);
  // A column's own name may have a point in it.
  const bool is_within = path.size() != member.own_name().size();
  return IsCalled(setting, path, member) || (is_within && plain.starts_with(wanted + '.')) ||
         plain.starts_with(wanted + '[');
}

void CheckDensity(double cells, double given, const Place& place) {
  constexpr double kAlwaysAllowed = 1 << 26, kMostForEachValue = 50;
  if (cells > kAlwaysAllowed + kMostForEachValue * given)
    place.Refuse(
        "nearly every field is missing from nearly every row, which would take too much memory; "
        "where the names are data, write a list of names and values, or leave them out with ",
        Setting{"ignore_column"});
}

}  // namespace sheaf::mil

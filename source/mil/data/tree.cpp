#include "sheaf/mil/data/tree.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <unordered_map>

#include "sheaf/mil/data/categories.h"
#include "sheaf/mil/data/forest.h"

namespace sheaf::mil {
namespace {

/// The rows of one list of one sample.
struct SeenRange {
  RowRange rows;
  double date;
};

template <class T>
std::vector<T> ValuesIn(const std::vector<T>& values, const std::vector<SeenRange>& seen,
                        int64_t count) {
  std::vector<T> taken;
  if (values.empty()) return taken;
  taken.reserve(count);
  for (const auto& [rows, date] : seen)
    taken.insert(taken.end(), values.begin() + rows.begin, values.begin() + rows.end);
  return taken;
}

TreeColumn ColumnIn(const Forest::Level& level, const Forest::Column& column, FieldKind kind,
                    const std::vector<SeenRange>& seen, int64_t count) {
  TreeColumn taken = {ValuesIn(column.values.numbers, seen, count),
                      ValuesIn(column.values.codes, seen, count)};
  if (kind != FieldKind::Age && column.veil == Forest::kNoVeil) return taken;
  int64_t at = 0;
  for (const auto& [rows, date] : seen) {
    for (int64_t row = rows.begin; row < rows.end; ++row, ++at) {
      bool is_hidden = column.veil != Forest::kNoVeil && level.veils[column.veil][row] >= date;
      if (kind == FieldKind::Age) {
        double& age = taken.numbers[at];
        age = std::clamp<double>(date - age, -FLT_MAX, FLT_MAX);
        is_hidden = is_hidden || (column.hides_future && age <= 0);
      }
      if (is_hidden && taken.codes.empty()) taken.numbers[at] = NAN;
      if (is_hidden && !taken.codes.empty()) taken.codes[at] = -1;
    }
  }
  return taken;
}

}  // namespace

Tree TreesOf(const Cohort& data, std::span<const int64_t> bags, int64_t most_rows) {
  const TreeSchema& schema = data.schema.tree;
  const Forest& forest = *data.forest;
  Tree tree(schema.levels.size());
  std::vector<std::vector<SeenRange>> seen(tree.size());
  for (const int64_t bag : bags) {
    const int64_t sample = data.bags[bag].position;
    seen[0].push_back({{sample, sample + 1}, forest.DateOf(sample)});
  }
  tree[0].offsets.push_back(std::ssize(bags));
  for (int l = 1; l < std::ssize(tree); ++l) {
    Indices& offsets = tree[l].offsets;
    for (const auto& [parents, date] : seen[schema.levels[l].parent]) {
      for (int64_t parent = parents.begin; parent < parents.end; ++parent) {
        RowRange rows = forest.Visible(schema, l, parent, date);
        rows.begin = rows.end - std::min(rows.size(), most_rows);
        offsets.push_back(offsets.back() + rows.size());
        if (rows.size() == 0) continue;
        // The lists of neighbouring rows are mostly neighbours too, and are then copied at once.
        if (!seen[l].empty() && seen[l].back().rows.end == rows.begin &&
            seen[l].back().date == date) {
          seen[l].back().rows.end = rows.end;
        } else {
          seen[l].push_back({rows, date});
        }
      }
    }
  }
  for (size_t l = 0; l < tree.size(); ++l) {
    const Forest::Level& level = forest.levels[l];
    tree[l].positions = ValuesIn(level.positions, seen[l], tree[l].size());
    for (size_t f = 0; f < level.columns.size(); ++f)
      tree[l].columns.push_back(ColumnIn(level, level.columns[f], schema.levels[l].fields[f].kind,
                                         seen[l], tree[l].size()));
  }
  return tree;
}

int64_t RowsInTree(const Cohort& data, int64_t bag) {
  return data.forest->sizes[data.bags[bag].position];
}

uint64_t DigestOfTree(const Cohort& data, int64_t bag) {
  return data.has_trees() ? data.forest->digests[data.bags[bag].position] : 0;
}

const std::vector<std::string>& WordsOf(const Cohort& data, int level, int field) {
  return data.forest->levels[level].columns[field].words;
}

std::vector<int32_t> PlacesOfWords(const std::vector<std::string>& words,
                                   const std::vector<std::string>& known) {
  std::unordered_map<std::string_view, int32_t> exact;
  std::unordered_map<std::string, int32_t> alike;
  for (int32_t place = 0; place < std::ssize(known); ++place) {
    exact.emplace(known[place], place);
    alike.emplace(CategoryKey(known[place]), place);
  }
  std::vector<int32_t> places;
  places.reserve(words.size());
  for (const std::string& word : words) {
    if (const auto same = exact.find(word); same != exact.end()) {
      places.push_back(same->second);
    } else {
      const auto found = alike.find(CategoryKey(word));
      places.push_back(found == alike.end() ? -1 : found->second);
    }
  }
  return places;
}

}  // namespace sheaf::mil

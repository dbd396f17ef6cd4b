#include "sheaf/mil/data/forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "sheaf/mil/data/categories.h"

namespace sheaf::mil {
namespace {

constexpr int64_t kMostRowsInTree = int64_t{1} << 26;

// Models store the digests, so these formulas are a part of their format.
uint64_t Stirred(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

uint64_t Salted(uint64_t bits, size_t salt) { return Stirred(bits + Stirred(salt + 1)); }

uint64_t DigestOfWord(std::string_view word) {
  uint64_t digest = 0xcbf29ce484222325;
  for (const unsigned char byte : word) digest = (digest ^ byte) * 0x100000001b3;
  return digest;
}

/// For each row, a sum over its own values. It is 0 if all are missing.
std::vector<uint64_t> DigestsOfRows(const TreeLevel& shape, const Forest::Level& level) {
  std::vector<uint64_t> digests(level.rows);
  for (size_t f = 0; f < level.columns.size(); ++f) {
    const auto& [numbers, codes] = level.columns[f].values;
    std::vector<uint64_t> of_words;
    for (const std::string& word : level.columns[f].words)
      of_words.push_back(Salted(
          DigestOfWord(shape.fields[f].kind == FieldKind::Text ? word : CategoryKey(word)), f));
    for (size_t row = 0; row < codes.size(); ++row)
      digests[row] += codes[row] < 0 ? 0 : of_words[codes[row]];
    for (size_t row = 0; row < numbers.size(); ++row)
      digests[row] +=
          std::isnan(numbers[row]) ? 0 : Salted(std::bit_cast<uint64_t>(numbers[row]), f);
  }
  return digests;
}

/// The sizes and digests of trees, from running sums over the rows of each level.
class TreeMeter {
 public:
  struct Measure {
    double rows = 0;  ///< Links can multiply them beyond any integer.
    uint64_t digest = 0;
  };

  TreeMeter(const TreeSchema& schema, const Forest& forest)
      : schema_(schema), forest_(forest), levels_(schema.levels.size()) {
    for (int l = static_cast<int>(levels_.size()) - 1; l >= 0; --l) {
      const Forest::Level& level = forest.levels[l];
      Sums& sums = levels_[l];
      sums.own = DigestsOfRows(schema.levels[l], level);
      sums.before.reserve(level.rows + 1);
      for (int64_t row = 0; row < level.rows; ++row) {
        const Measure last = sums.before.back(), next = OfRow(l, row, std::nullopt);
        sums.before.push_back({last.rows + std::min<double>(next.rows, 2 * kMostRowsInTree),
                               last.digest + next.digest});
      }
      if (l == 0) break;
      Sums& parent = levels_[schema.levels[l].parent];
      parent.lists.push_back(l);
      parent.follows_date = parent.follows_date || sums.follows_date || !level.dates.empty() ||
                            level.veil != Forest::kNoVeil;
    }
  }

  /// Without a date, of all the rows.
  Measure OfRow(int level, int64_t row, std::optional<double> date) const {
    Measure all = {1, levels_[level].own[row]};
    for (const int list : levels_[level].lists) {
      const Measure part = OfRange(
          list,
          date ? forest_.Visible(schema_, list, row, *date) : forest_.levels[list].ranges[row],
          date);
      all.rows += part.rows;
      if (part.rows != 0) all.digest += Salted(~part.digest, list);
    }
    all.digest = Salted(all.digest, level);
    return all;
  }

  bool HasValues(int64_t sample) const { return levels_[0].own[sample] != 0; }

 private:
  struct Sums {
    std::vector<uint64_t> own;
    std::vector<Measure> before = std::vector<Measure>(1);
    std::vector<int> lists;
    bool follows_date = false;  ///< Whether what lies below a row depends on the sample.
  };

  Measure OfRange(int level, RowRange range, std::optional<double> date) const {
    const Sums& sums = levels_[level];
    if (!date || !sums.follows_date) {
      const Measure first = sums.before[range.begin], last = sums.before[range.end];
      return {last.rows - first.rows, last.digest - first.digest};
    }
    Measure all;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Measure one = OfRow(level, row, date);
      all = {all.rows + one.rows, all.digest + one.digest};
    }
    return all;
  }

  const TreeSchema& schema_;
  const Forest& forest_;
  std::vector<Sums> levels_;
};

/// Minus the logarithm of the chance that two rows are the same, if their fields were independent.
double SurpriseOfLevel(const Forest::Level& level) {
  constexpr int64_t kSample = 2000;
  double surprise = 0;
  for (const Forest::Column& column : level.columns) {
    const auto& [numbers, codes] = column.values;
    std::map<double, double> counts;
    double all = 0, same = 0;
    for (int64_t row = 0; row < level.rows; row += level.rows / kSample + 1, ++all) {
      const double value = codes.empty() ? numbers[row] : codes[row];
      same += 2 * counts[std::isnan(value) ? INFINITY : value]++ + 1;
    }
    if (all != 0) surprise += std::log(all * all / same);
  }
  return surprise;
}

}  // namespace

RowRange Forest::Visible(const TreeSchema& schema, int level, int64_t parent_row,
                         double date) const {
  const Level& list = levels[level];
  if (list.veil != kNoVeil &&
      levels[schema.levels[level].parent].veils[list.veil][parent_row] >= date)
    return {};
  const RowRange all = list.ranges[parent_row];
  if (list.dates.empty()) return all;
  const auto first = list.dates.begin();
  return {all.begin, std::lower_bound(first + all.begin, first + all.end, date) - first};
}

void SetForest(Cohort& data, TreeSchema schema, Forest forest, bool has_matrix) {
  data.schema.tree = std::move(schema);
  const TreeMeter meter(data.schema.tree, forest);
  for (int64_t sample = 0; sample < data.size(); ++sample) {
    Bag& bag = data.bags[sample];
    if (meter.OfRow(0, sample, std::nullopt).rows > kMostRowsInTree)
      data.PlaceOf(bag).Refuse("sample ", Quoted(bag.name),
                               " has more than 2^26 rows in all its lists; leave one out with ",
                               Setting{"ignore_column"});
    const double date = forest.DateOf(sample);
    const auto [rows, digest] = meter.OfRow(0, sample, date);
    bag.position = sample;
    forest.sizes.push_back(std::llround(rows));
    forest.digests.push_back(digest + Stirred(std::bit_cast<uint64_t>(date)));
    if (has_matrix) continue;
    bag.size = forest.sizes.back();
    bag.contents = {forest.digests.back(), rows > 1 || meter.HasValues(sample)};
  }
  data.forest = std::make_shared<Forest>(std::move(forest));
}

double SurpriseOfList(int64_t rows, double of_row) {
  // Rows may come in any order, though a long list is never less telling than a few of its rows.
  const double telling = std::min(static_cast<double>(rows), std::exp(of_row));
  return telling * of_row - std::lgamma(telling + 1);
}

std::vector<double> SurprisesOfTrees(const Cohort& data, const Indices& bags) {
  std::vector<double> of_rows, surprises;
  for (const Forest::Level& level : data.forest->levels) of_rows.push_back(SurpriseOfLevel(level));
  // More rows than these settle nothing further.
  constexpr int64_t kMostRows = 256;
  for (const int64_t bag : bags) {
    const Tree tree = TreesOf(data, {&bag, 1}, kMostRows);
    double& surprise = surprises.emplace_back();
    for (size_t l = 0; l < tree.size(); ++l) surprise += SurpriseOfList(tree[l].size(), of_rows[l]);
  }
  return surprises;
}

bool FollowsTime(const Cohort& data, size_t split) {
  if (data.schema.tree.as_of.empty()) return false;
  std::map<Part, std::pair<double, double>> spans;
  for (const Bag& bag : data.bags) {
    const double date = data.forest->DateOf(bag.position);
    auto& [first, last] = spans.try_emplace(bag.parts[split], date, date).first->second;
    first = std::min(first, date);
    last = std::max(last, date);
  }
  spans.erase(Part::Unused);
  return std::ranges::adjacent_find(spans, [](const auto& earlier, const auto& later) {
           return earlier.second.second > later.second.first;
         }) == spans.end();
}

}  // namespace sheaf::mil

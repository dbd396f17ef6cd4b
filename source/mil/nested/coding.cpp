#include "sheaf/mil/nested/coding.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/data/rows.h"

namespace sheaf::mil {
namespace {

constexpr size_t kMostWords = 4096;
constexpr size_t kMostValues = 48;  ///< A number with more is no category.
constexpr int64_t kMostKeyWords = 512;
constexpr int64_t kBands = 11;
constexpr size_t kMostBandedFields = 16;

/// Any other matrix is known to the ridge model only by its bags' summaries.
bool IsSmallTable(const Cohort& data, const Indices& bags) {
  constexpr int64_t kWidest = 256, kMostValuesInBag = 1 << 20;
  return data.is_table() && data.width() <= kWidest && std::ranges::all_of(bags, [&](int64_t bag) {
           return data.bags[bag].size * data.width() <= kMostValuesInBag;
         });
}

const std::vector<std::string>& WordsIn(const Cohort& data, int level, int field) {
  return level < std::ssize(data.schema.tree.levels) ? WordsOf(data, level, field)
                                                     : data.schema.categories.at(field);
}

/// The columns of a feature with categories become one.
TreeRows MatrixRows(const Cohort& data, std::span<const int64_t> bags) {
  TreeRows list{.columns = std::vector<TreeColumn>(data.schema.Sources())};
  for (const int64_t bag : bags) {
    const Instances rows = RowsOf(data, bag);
    for (int64_t f = 0, input = 0; f < std::ssize(list.columns); ++f) {
      const auto words = data.schema.categories.find(f);
      const int64_t width = words == data.schema.categories.end() ? 0 : std::ssize(words->second);
      for (int64_t row = 0; row < rows.size(); ++row) {
        const float* const values = rows[row] + input;
        if (width == 0) {
          list.columns[f].numbers.push_back(*values);
          continue;
        }
        const auto code = static_cast<int32_t>(std::find(values, values + width, 1) - values);
        list.columns[f].codes.push_back(code < width ? code : -1);
      }
      input += std::max<int64_t>(width, 1);
    }
    // A table's rows are sorted by their values.
    Indices given = Count(rows.size());
    if (const Indices& own = data.bags[bag].rows; data.is_table())
      std::ranges::sort(given, {}, [&](int64_t row) { return own[row]; });
    list.positions.resize(list.size() + rows.size());
    for (int32_t position = 0; const int64_t row : given)
      list.positions[list.size() + row] = position++;
    list.offsets.push_back(list.size() + rows.size());
  }
  return list;
}

/// Without the categories. The `schema` says whether the matrix is a level.
CodedTree TakeTrees(const Cohort& data, const TreeSchema& schema, std::span<const int64_t> bags,
                    int64_t most_rows) {
  const int64_t samples = std::ssize(bags);
  Tree tree = {{{0, samples}}};
  if (data.has_trees()) tree = TreesOf(data, bags, most_rows);
  if (tree.size() < schema.levels.size()) tree.push_back(MatrixRows(data, bags));
  CodedTree coded;
  for (size_t level = 0; level < tree.size(); ++level) {
    CodedRows rows{std::move(tree[level]),
                   level == 0 ? Count(samples + 1) : coded[schema.levels[level].parent].starts};
    for (int64_t& start : rows.starts) start = level == 0 ? start : rows.offsets[start];
    rows.categories.resize(rows.columns.size());
    coded.push_back(std::move(rows));
  }
  return coded;
}

/// Enough bags to show what is usual, with only the end of a very long list.
CodedTree Specimens(const Cohort& data, const TreeSchema& schema, const Indices& bags) {
  constexpr int64_t kEnoughValues = 1 << 20, kMostSeen = 1 << 24;
  constexpr size_t kFewestBags = 256;
  size_t widest = 4;
  for (const TreeLevel& level : schema.levels) widest = std::max(widest, level.fields.size());
  Indices some = SomeOf(bags, bags.size());
  size_t count = 0;
  for (int64_t values = 0;
       count < some.size() && values < (count < kFewestBags ? kMostSeen : kEnoughValues);)
    values +=
        static_cast<int64_t>(widest) * std::min(RowsIn(data, some[count++]), 4 * kLongestHistory);
  some.resize(count);
  return TakeTrees(data, schema, some, kLongestHistory);
}

std::vector<int32_t> PlacesOfValues(const std::vector<double>& numbers,
                                    const std::vector<double>& values) {
  std::vector<int32_t> places(numbers.size());
  for (size_t row = 0; row < numbers.size(); ++row) {
    const auto at = std::ranges::find(values, numbers[row]);
    places[row] = at == values.end() ? -1 : static_cast<int32_t>(at - values.begin());
  }
  return places;
}

std::vector<int32_t> BandsOf(const std::vector<double>& numbers, const FieldCoding& field) {
  const auto bands = static_cast<double>(field.bands);
  const double centre = field.centres[0], scale = 2 / field.spreads[0];
  std::vector<int32_t> places(numbers.size());
  for (size_t row = 0; row < numbers.size(); ++row) {
    const double place = (numbers[row] - centre) * scale + bands / 2;
    places[row] = std::isnan(place) ? -1 : static_cast<int32_t>(std::clamp(place, 0.0, bands - 1));
  }
  return places;
}

std::vector<int32_t> PlacesOfCodes(std::vector<int32_t> codes, const std::vector<int32_t>& places) {
  for (int32_t& code : codes) code = code < 0 ? -1 : places[code];
  return codes;
}

/// In ascending order. There are none if they are many, or not whole.
std::vector<double> FewValuesOf(const std::vector<double>& numbers) {
  std::vector<double> values;
  for (const double number : numbers) {
    if (std::isnan(number) || std::ranges::find(values, number) != values.end()) continue;
    if (number != std::floor(number) || values.size() == kMostValues) return {};
    values.push_back(number);
  }
  std::ranges::sort(values);
  return values;
}

/// Of `count` codes, those that at least two samples have, the commonest first.
Indices CommonestOf(const std::vector<int32_t>& codes, size_t count, const Indices& starts,
                    FieldCoding& field) {
  const int64_t samples = std::ssize(starts) - 1;
  Indices holders(count), last(count, -1), found;
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (int64_t row = starts[sample]; row < starts[sample + 1]; ++row) {
      const int32_t code = codes[row];
      if (code >= 0 && std::exchange(last[code], sample) != sample && ++holders[code] == 2)
        found.push_back(code);
    }
  }
  std::ranges::sort(found);
  SortBy(found, [&](int64_t a, int64_t b) { return holders[a] > holders[b]; });
  found.resize(std::min(found.size(), kMostWords));
  field.common =
      std::ranges::count_if(found, [&](int64_t code) { return 10 * holders[code] >= samples; });
  return found;
}

/// The spread is that of a normal distribution with the same tails, or else the deviation.
void AddCentreAndSpread(std::vector<double> numbers, FieldCoding& field) {
  std::erase_if(numbers, [](double number) { return std::isnan(number); });
  const auto quantile = [&](double share) {
    const auto at = numbers.begin() + std::lround(share * static_cast<double>(numbers.size() - 1));
    std::nth_element(numbers.begin(), at, numbers.end());
    return *at;
  };
  double centre = 0, spread = 0;
  if (!numbers.empty()) {
    centre = quantile(0.5);
    const double low = quantile(0.05);
    spread = (quantile(0.95) - low) / 3.29;
  }
  if (spread == 0) {
    for (const double number : numbers)
      spread += std::pow(number - centre, 2) / static_cast<double>(numbers.size());
    spread = std::sqrt(spread);
  }
  field.centres.push_back(centre);
  field.spreads.push_back(spread > 0 ? spread : field.spreads.empty() ? 1 : field.spreads[0]);
}

/// The share of a number's variance that lies between the categories, beyond what chance gives.
double ExplainedBy(const std::vector<int32_t>& places, int64_t categories,
                   const std::vector<double>& numbers, const FieldCoding& field) {
  constexpr size_t kEnough = 1 << 14;
  std::vector<FeatureSummary> parts(categories + 1);
  FeatureSummary all;
  for (size_t row = 0; row < std::min(numbers.size(), kEnough); ++row) {
    if (std::isnan(numbers[row])) continue;
    const FeatureSummary one{1, std::asinh((numbers[row] - field.centres[0]) / field.spreads[0])};
    parts[places[row] + 1].Merge(one);
    all.Merge(one);
  }
  double within = 0, freedom = 0;
  for (const FeatureSummary& part : parts) {
    within += part.squares;
    freedom += std::max(part.count - 1, 0.0);
  }
  return all.squares > 0 && freedom > 0 ? 1 - within / freedom / (all.squares / all.count) : 0;
}

void FindKey(const TreeLevel& level, const CodedRows& rows, int number, LevelCoding& coding) {
  constexpr int kMostTried = 8;
  FieldCoding& field = coding.fields[number];
  const std::vector<double>& numbers = rows.columns[number].numbers;
  double best = 0.5;
  for (int f = 0, tried = 0; f < std::ssize(level.fields) && tried < kMostTried; ++f) {
    const int64_t words = std::ssize(coding.fields[f].words);
    if (words < 2 || words > kMostKeyWords) continue;
    ++tried;
    const double share = ExplainedBy(rows.categories[f], words, numbers, field);
    if (share <= best) continue;
    best = share;
    field.key = f;
  }
  if (field.key == kNoField) return;
  std::vector<std::vector<double>> parts(coding.fields[field.key].words.size());
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (const int32_t place = rows.categories[field.key][row]; place >= 0)
      parts[place].push_back(numbers[row]);
  }
  for (std::vector<double>& part : parts) AddCentreAndSpread(std::move(part), field);
}

bool NeverFalls(const std::vector<double>& numbers, const Indices& offsets) {
  constexpr int64_t kBeyondChance = 30;
  int64_t rises = 0;
  for (size_t list = 0; list + 1 < offsets.size(); ++list) {
    for (int64_t row = offsets[list] + 1; row < offsets[list + 1]; ++row) {
      if (numbers[row] < numbers[row - 1]) return false;
      rises += numbers[row] > numbers[row - 1] ? 1 : 0;
    }
  }
  return rises >= kBeyondChance;
}

int64_t UsualLength(const Indices& offsets) {
  Indices lengths;
  for (size_t list = 0; list + 1 < offsets.size(); ++list) {
    if (offsets[list + 1] > offsets[list]) lengths.push_back(offsets[list + 1] - offsets[list]);
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

FieldCoding CodingOfWords(const std::vector<std::string>& words, int f, CodedRows& rows) {
  const std::vector<int32_t>& codes = rows.columns[f].codes;
  FieldCoding field{.has_gaps = std::ranges::count(codes, -1) != 0};
  std::vector<int32_t> places(words.size(), -1);
  for (const int64_t code : CommonestOf(codes, words.size(), rows.starts, field)) {
    places[code] = static_cast<int32_t>(field.words.size());
    field.words.push_back(words[code]);
  }
  rows.categories[f] = PlacesOfCodes(codes, places);
  return field;
}

FieldCoding CodingOfNumbers(FieldKind kind, const std::vector<double>& numbers,
                            const Indices& starts) {
  FieldCoding field{.has_gaps = std::ranges::any_of(numbers, [](double x) { return x != x; })};
  AddCentreAndSpread(numbers, field);
  const std::vector<double> values =
      kind == FieldKind::Number ? FewValuesOf(numbers) : std::vector<double>();
  if (values.size() < 2) return field;
  for (const int64_t code :
       CommonestOf(PlacesOfValues(numbers, values), values.size(), starts, field))
    field.values.push_back(values[code]);
  return field;
}

}  // namespace

int64_t RowsIn(const Cohort& data, int64_t bag) {
  const TreeSchema& tree = data.schema.tree;
  const int64_t most = tree.as_of.empty() ? kAllRows : kLongestHistory * std::ssize(tree.levels);
  return (data.has_trees() ? std::min(RowsInTree(data, bag), most) : 0) +
         (data.has_matrix() ? data.bags[bag].size : 0);
}

Indices SomeOf(Indices bags, size_t count) {
  Generator generator(0);
  count = std::min(count, bags.size());
  for (size_t i = 0; i < count; ++i) std::swap(bags[i], bags[i + generator() % (bags.size() - i)]);
  bags.resize(count);
  return bags;
}

TreeSchema TreeOf(const Schema& schema, bool holds_matrix) {
  TreeSchema tree = schema.tree;
  if (!holds_matrix) return tree;
  if (tree.empty()) tree.levels.emplace_back();
  TreeLevel& matrix = tree.levels.emplace_back(TreeLevel{kMatrixName, 0});
  for (int64_t f = 0, features = schema.Sources(); f < features; ++f)
    matrix.fields.push_back(
        {schema.features.empty() ? Text('x', f) : schema.features[f],
         schema.categories.contains(f) ? FieldKind::Category : FieldKind::Number});
  return tree;
}

Coding CodingOf(const Cohort& data, const Indices& bags) {
  Coding coding;
  const bool holds_matrix = IsSmallTable(data, bags);
  const TreeSchema schema = TreeOf(data.schema, holds_matrix);
  if (schema.empty()) return coding;
  CodedTree tree = Specimens(data, schema, bags);
  for (int l = 0; l < std::ssize(tree); ++l) {
    const TreeLevel& level = schema.levels[l];
    CodedRows& rows = tree[l];
    LevelCoding& found = coding.emplace_back();
    for (int f = 0; f < std::ssize(level.fields); ++f) {
      found.fields.push_back(
          level.fields[f].has_words()
              ? CodingOfWords(WordsIn(data, l, f), f, rows)
              : CodingOfNumbers(level.fields[f].kind, rows.columns[f].numbers, rows.starts));
    }
    if (l == 0) continue;
    found.usual_length = UsualLength(rows.offsets);
    found.clock = level.clock;
    found.is_matrix = holds_matrix && l + 1 == std::ssize(tree);
    for (int f = 0; f < std::ssize(level.fields); ++f) {
      if (level.fields[f].kind != FieldKind::Number || f == found.clock) continue;
      if (found.clock == kNoField && !found.is_matrix &&
          NeverFalls(rows.columns[f].numbers, rows.offsets)) {
        found.clock = f;
      } else if (found.fields[f].values.empty()) {
        FindKey(level, rows, f, found);
        if (found.fields[f].key == kNoField && level.fields.size() <= kMostBandedFields)
          found.fields[f].bands = kBands;
      }
    }
  }
  return coding;
}

Coder::Coder(const Coding& coding, const Cohort& data)
    : coding_(coding), data_(data), schema_(TreeOf(data.schema, HoldsMatrix(coding))) {
  for (int l = 0; l < std::ssize(coding); ++l) {
    auto& places = places_.emplace_back(coding[l].fields.size());
    for (int f = 0; f < std::ssize(places); ++f) {
      const std::vector<std::string>& known = coding[l].fields[f].words;
      if (!known.empty()) places[f] = PlacesOfWords(Words(l, f), known);
    }
  }
}

const std::vector<std::string>& Coder::Words(int level, int field) const {
  return WordsIn(data_, level, field);
}

CodedTree Coder::Take(std::span<const int64_t> bags, int64_t history) const {
  if (coding_.empty()) return {};
  CodedTree tree = TakeTrees(data_, schema_, bags, schema_.as_of.empty() ? kAllRows : history);
  for (size_t l = 0; l < tree.size(); ++l) {
    CodedRows& rows = tree[l];
    for (size_t f = 0; f < rows.columns.size(); ++f) {
      const FieldCoding& field = coding_[l].fields[f];
      if (!field.words.empty()) {
        rows.categories[f] = PlacesOfCodes(rows.columns[f].codes, places_[l][f]);
      } else if (!field.values.empty()) {
        rows.categories[f] = PlacesOfValues(rows.columns[f].numbers, field.values);
      } else if (field.bands > 0) {
        rows.categories[f] = BandsOf(rows.columns[f].numbers, field);
      }
    }
  }
  return tree;
}

std::vector<std::span<const int64_t>> ChunksOf(const Cohort& data, std::span<const int64_t> bags) {
  constexpr int64_t kRows = 1 << 13;
  constexpr size_t kBags = 256;
  std::vector<std::span<const int64_t>> chunks;
  while (!bags.empty()) {
    size_t count = 0;
    for (int64_t rows = 0; count < std::min(bags.size(), kBags) && rows < kRows; ++count)
      rows += RowsIn(data, bags[count]);
    chunks.push_back(bags.first(count));
    bags = bags.subspan(count);
  }
  return chunks;
}

void ForEachChunk(const Cohort& data, std::span<const int64_t> bags,
                  const std::function<void(int64_t, std::span<const int64_t>)>& work) {
  const std::vector<std::span<const int64_t>> chunks = ChunksOf(data, bags);
  const auto one = [&](size_t i) { work(chunks[i].data() - bags.data(), chunks[i]); };
  if (chunks.size() > 1 && detail::ThreadsHere() > 1) return SideBySide(chunks.size(), one);
  for (size_t i = 0; i < chunks.size(); ++i) one(i);
}

}  // namespace sheaf::mil

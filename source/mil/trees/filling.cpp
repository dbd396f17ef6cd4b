#include "sheaf/mil/trees/filling.h"

#include <algorithm>

#include "sheaf/mil/data/categories.h"
#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// Where a level's values come from.
struct LevelSource {
  Leaf* FieldNamed(const std::string& name) const {
    const auto found = fields.find(name);
    return found == fields.end() ? nullptr : found->second;
  }

  Branch* branch = nullptr;  ///< Null if the data lacks the list.
  std::string row_path = {};
  ByText<Leaf*> fields = {};
  Indices order = {};                     ///< The branch's row for each of the level's.
  std::vector<std::string> records = {};  ///< Those with veils, in order.
};

/// The innermost of the dated records that hold a field or a list.
int VeilOf(const LevelSource& source, std::string_view name) {
  for (int veil = static_cast<int>(source.records.size()) - 1; veil >= 0; --veil) {
    if (name.starts_with(source.records[veil])) return veil;
  }
  return Forest::kNoVeil;
}

/// Which values a schema has a field for, among those of one name.
struct Taken {
  bool numbers = false, dates = false, words = false;
};

class Filler {
 public:
  Filler(const TreeSchema& schema, const SampleDates& dates, const FeatureOptions& options,
         const Place& place, Notices& notices)
      : schema_(schema), dates_(dates), options_(options), place_(place), notices_(notices) {}

  Forest Fill(Branch& root) && {
    forest_.dates = dates_.values;
    // Lists take their parents' order and veils, so no cell is let go before all rows are placed.
    for (int l = 0; l < std::ssize(schema_.levels); ++l) PlaceRows(l, root);
    for (int l = 0; l < std::ssize(schema_.levels); ++l) FillColumns(l);
    if (!misfits_.empty())
      notices_.Warn("unseen_kinds", "these fields have values of another kind than in training, ",
                    "which count as missing: ", Listed(misfits_, ", "));
    return std::move(forest_);
  }

 private:
  /// A row without a date is never seen.
  std::vector<double> DatesOf(const LevelSource& source, const std::string& name) const {
    const Leaf* const field = source.FieldNamed(name);
    std::vector<double> times(source.order.size(), INFINITY);
    for (size_t row = 0; field != nullptr && row < times.size(); ++row) {
      if (const double time = dates_.TimeAt(*field, source.order[row]); !std::isnan(time))
        times[row] = time;
    }
    if (field != nullptr) CheckOrderOfDays(*field, PathIn(source.row_path, name), place_);
    return times;
  }

  double NumberAt(const Leaf& field, FieldKind kind, int64_t row) const {
    if (kind == FieldKind::Age) return dates_.TimeAt(field, row);
    if (kind == FieldKind::Date) return field.parsed->DateAt(row);
    const double number = field.cells.NumberAt(row);
    return std::isnan(number) ? field.parsed->NumberAt(row) : number;
  }

  /// Sorts each range by the `times` of its rows, which are in the order given.
  static void SortRanges(const std::vector<double>& times, LevelSource& source) {
    std::vector<bool> is_sorted(times.size());
    for (const auto [begin, end] : source.branch->ranges) {
      if (begin == end || is_sorted[begin]) continue;
      is_sorted[begin] = true;
      if (std::is_sorted(times.begin() + begin, times.begin() + end)) continue;
      std::stable_sort(source.order.begin() + begin, source.order.begin() + end,
                       [&](int64_t a, int64_t b) { return times[a] < times[b]; });
    }
  }

  void SortRows(const TreeLevel& shape, LevelSource& source, Forest::Level& level) {
    if (const auto dated = schema_.dated_by.find(source.row_path);
        dated != schema_.dated_by.end()) {
      SortRanges(DatesOf(source, dated->second), source);
      level.dates = DatesOf(source, dated->second);
      if (const int64_t undated = std::ranges::count(level.dates, INFINITY); undated != 0)
        notices_.Warn("undated", undated, " rows lack a date in ",
                      Quoted(PathIn(source.row_path, dated->second)), ", so no sample sees them");
      return;
    }
    if (shape.clock == TreeLevel::kNone) return;
    const auto& [name, kind] = shape.fields[shape.clock];
    const Leaf* const clock = source.FieldNamed(name);
    if (clock == nullptr) return;
    std::vector<double> times(level.rows);
    for (int64_t row = 0; row < level.rows; ++row) {
      const double time = NumberAt(*clock, kind, row);
      times[row] = std::isnan(time) ? -HUGE_VAL : time;
    }
    SortRanges(times, source);
  }

  void AddVeils(LevelSource& source, Forest::Level& level) const {
    const std::string start = PathIn(source.row_path, "a");
    const size_t outer = start.size() - 1;
    for (const auto& [owner, name] : schema_.dated_by) {
      if (owner.size() <= outer || !owner.starts_with(std::string_view(start).substr(0, outer)) ||
          !name.starts_with(owner.substr(outer)))
        continue;
      std::vector<double> times = DatesOf(source, name);
      if (const int around = VeilOf(source, name); around != Forest::kNoVeil)
        std::ranges::transform(times, level.veils[around], times.begin(), std::ranges::max);
      source.records.push_back(owner.substr(outer));
      level.veils.push_back(std::move(times));
    }
  }

  void PlaceRows(int l, Branch& root) {
    const TreeLevel& shape = schema_.levels[l];
    LevelSource source = {&root};
    Forest::Level level;
    if (l != 0) {
      const LevelSource& parent = supplies_[shape.parent];
      source = {parent.branch == nullptr ? nullptr : parent.branch->ListNamed(shape.name),
                PathIn(parent.row_path, shape.name) + "[]"};
      level.veil = VeilOf(parent, shape.name);
      level.ranges.resize(parent.order.size());
      for (size_t row = 0; source.branch != nullptr && row < parent.order.size(); ++row)
        level.ranges[row] = source.branch->ranges[parent.order[row]];
    }
    if (source.branch != nullptr) {
      level.rows = source.branch->rows;
      source.order = Count(level.rows);
      for (Leaf& field : source.branch->fields) source.fields[field.name] = &field;
      SortRows(shape, source, level);
    }
    level.positions.assign(level.rows, l == 0 ? 0 : -1);
    for (const auto [begin, end] : level.ranges) {
      for (int64_t row = begin; row < end && level.positions[row] < 0; ++row)
        level.positions[row] = static_cast<int32_t>(source.order[row] - begin);
    }
    AddVeils(source, level);
    supplies_.push_back(std::move(source));
    forest_.levels.push_back(std::move(level));
  }

  /// Numbers and dates that have no field of their own are words too.
  void FillWords(const Leaf& field, const Indices& order, Taken taken, Forest::Column& column) {
    std::unordered_map<double, int32_t> of_number;
    std::vector<int32_t> of_code(field.cells.texts().size(), -1);
    const auto add = [&](const std::string& word) {
      column.words.push_back(NameFrom(word, place_));
      return static_cast<int32_t>(column.words.size()) - 1;
    };
    for (size_t at = 0; at < order.size(); ++at) {
      const int64_t row = order[at];
      const ParsedCells& holds = *field.parsed;
      if (!field.cells.Has(row) ||
          (!holds.IsWord(row) && (std::isnan(holds.DateAt(row)) ? taken.numbers : taken.dates)))
        continue;
      const double number = field.cells.NumberAt(row);
      const int32_t code = field.cells.CodeAt(row);
      const bool is_number = code < 0 || std::abs(number) < kLargestExactKey;
      int32_t& word = is_number ? of_number.try_emplace(number, -1).first->second : of_code[code];
      if (word < 0) word = add(is_number ? Spell(number) : field.cells.texts()[code]);
      column.values.codes[at] = word;
    }
  }

  /// Sorts the words, and gives each the first spelling of those that it is `joined` with.
  void SortWords(Forest::Column& column, bool joins, const std::string& path) {
    Indices order = Count(std::ssize(column.words));
    SortBy(order, [&](int64_t a, int64_t b) { return column.words[a] < column.words[b]; });
    std::vector<std::string> words;
    std::vector<int32_t> places(order.size());
    ByText<int32_t> place_of;
    bool is_told = false;
    for (const int64_t code : order) {
      std::string& word = column.words[code];
      const auto next = static_cast<int32_t>(words.size());
      places[code] = next != 0 && words.back() == word ? next - 1 : next;
      if (joins) places[code] = place_of.try_emplace(CategoryKey(word), places[code]).first->second;
      if (places[code] == next) {
        words.push_back(std::move(word));
      } else if (words[places[code]] != word && !std::exchange(is_told, true)) {
        notices_.Add("spellings", "in ", Quoted(path), ", categories such as ",
                     Quoted(words[places[code]]), " and ", Quoted(word), " are read as one; ",
                     Setting{"keep_spellings"}, " keeps them apart");
      }
    }
    for (int32_t& code : column.values.codes) code = code < 0 ? -1 : places[code];
    column.words = std::move(words);
  }

  Forest::Column ColumnOf(const LevelSource& source, const TreeField& shape, Taken taken) {
    Forest::Column column = {.values = {}, .veil = VeilOf(source, shape.name)};
    if (shape.has_words()) column.values.codes.assign(source.order.size(), -1);
    if (!shape.has_words()) column.values.numbers.assign(source.order.size(), NAN);
    const Leaf* const field = source.FieldNamed(shape.name);
    if (field == nullptr) return column;
    const std::string path = PathIn(source.row_path, shape.name);
    if (shape.has_words()) {
      FillWords(*field, source.order, taken, column);
      SortWords(
          column,
          shape.kind == FieldKind::Category && !options_.keeps_spellings && !options_.expected,
          path);
      return column;
    }
    if (shape.kind != FieldKind::Number) CheckOrderOfDays(*field, path, place_);
    std::ranges::transform(source.order, column.values.numbers.begin(),
                           [&](int64_t row) { return NumberAt(*field, shape.kind, row); });
    // A sample knows its own plans, such as the day on which a loan is due.
    column.hides_future =
        shape.kind == FieldKind::Age &&
        !(source.row_path.empty() && dates_.field->record().starts_with(field->record()));
    return column;
  }

  void FillColumns(int l) {
    const LevelSource& source = supplies_[l];
    const std::vector<TreeField>& fields = schema_.levels[l].fields;
    ByText<Taken> taken;
    for (const TreeField& field : fields) {
      const bool is_number =
          field.kind == FieldKind::Number || (field.kind == FieldKind::Age && dates_.are_numbers);
      Taken& kinds = taken[field.name];
      (field.has_words() ? kinds.words : is_number ? kinds.numbers : kinds.dates) = true;
    }
    for (size_t f = 0; f < fields.size(); ++f) {
      const Taken kinds = taken[fields[f].name];
      forest_.levels[l].columns.push_back(ColumnOf(source, fields[f], kinds));
      Leaf* const field = source.FieldNamed(fields[f].name);
      if (field == nullptr || (f + 1 < fields.size() && fields[f + 1].name == field->name))
        continue;
      const ParsedCells& holds = *field->parsed;
      if (!kinds.words && (holds.words != 0 || (holds.numbers != 0 && !kinds.numbers) ||
                           (holds.dates != 0 && !kinds.dates)))
        misfits_.push_back(Quoted(PathIn(source.row_path, field->name)));
      field->cells = {};
    }
  }

  const TreeSchema& schema_;
  const SampleDates& dates_;
  const FeatureOptions& options_;
  Place place_;
  Notices& notices_;
  Forest forest_;
  std::vector<LevelSource> supplies_;
  std::vector<std::string> misfits_;
};

}  // namespace

Forest FillForest(Branch& root, const TreeSchema& schema, const SampleDates& dates,
                  const FeatureOptions& options, const Place& place, Notices& notices) {
  return Filler(schema, dates, options, place, notices).Fill(root);
}

}  // namespace sheaf::mil

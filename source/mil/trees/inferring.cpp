#include "sheaf/mil/trees/inferring.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "sheaf/mil/base/encodings.h"
#include "sheaf/mil/data/facts.h"
#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

/// A number for each distinct value, or NaN. Codes of words are negative, as no id is.
double IdentityAt(const Cells& cells, int64_t row) {
  const double number = cells.NumberAt(row);
  return std::abs(number) < kLargestExactKey || cells.CodeAt(row) < 0 ? number
                                                                      : -0.5 - cells.CodeAt(row);
}

/// Whether an id names most rows, or else an occasion, of which each has its own date.
bool NamesRowsOrDates(const Leaf& field, int64_t rows, const Leaf* clock) {
  constexpr int64_t kFewestOccasions = 20;
  std::unordered_map<double, int64_t> first_of;
  int64_t filled = 0, on_other_dates = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (!field.cells.Has(row)) continue;
    ++filled;
    const int64_t first = first_of.try_emplace(IdentityAt(field.cells, row), row).first->second;
    on_other_dates += clock != nullptr && clock->cells.AreSame(first, row) ? 0 : 1;
  }
  const int64_t distinct = std::ssize(first_of);
  return 2 * distinct > filled ||
         (distinct >= kFewestOccasions && 20 * on_other_dates < filled - distinct);
}

bool CountsRows(const Leaf& field, int64_t rows, int64_t tried) {
  std::unordered_set<double> seen;
  for (int64_t row = 0; row < rows; ++row) {
    const double number = field.parsed->NumberAt(row);
    if (number != std::floor(number) || !seen.insert(number).second) return false;
  }
  const auto [low, high] = std::ranges::minmax(seen);
  return CouldOnlyBeCounting(rows, high - low + 1, tried);
}

bool IsRowId(const BranchPath& trail, const Leaf& field, const Leaf* clock) {
  const Branch& branch = trail.branch();
  const Name name(field.own_name());
  if (field.is_element || &field == clock || field.parsed->dates != 0) return false;
  if (name.IsIndex()) return true;
  if (name.IsId()) return NamesRowsOrDates(field, branch.rows, clock);
  if (field.parsed->words == 0)
    return !name.IsMeasurement() && !name.IsClock() &&
           CountsRows(field, branch.rows, std::ssize(branch.fields));
  const Indices& uses = field.parsed->uses;
  if (std::ranges::max(uses) > 1 || field.parsed->words < field.parsed->numbers) return false;
  return (trail.is_root() && name.IsName()) || field.parsed->AreSerial();
}

/// What stands around the number in `$5` or `12 mg`, which is nothing in `1,250.5` and beside
/// full-width digits. Other words have no unit.
std::optional<std::string> UnitOf(const std::string& word) {
  if (const std::string ascii = AsciiSpelling(word); ascii != word && LooksNumeric(ascii))
    return "";
  const size_t first = word.find_first_of("0123456789"), end = word.find_last_of("0123456789") + 1;
  if (first == std::string::npos || std::isalpha(static_cast<unsigned char>(word[0])) != 0)
    return std::nullopt;
  std::string digits = word.substr(first, end - first),
              unit = word.substr(0, first) + word.substr(end);
  std::erase(digits, ' ');
  std::erase(unit, '-');
  const bool is_amount =
      LooksNumeric(digits) && !(unit.empty() && ParseNumber(word)) &&
      (std::ranges::count(digits, '.') < 2 || digits.find(',') != std::string::npos);
  return is_amount ? std::optional(unit) : std::nullopt;
}

/// As words, amounts would lose their order.
void RefuseSpoiltNumbers(const BranchPath& trail, const Leaf& field, const Place& place) {
  constexpr int64_t kFewestAmounts = 10;
  const Indices& uses = field.parsed->uses;
  std::optional<std::string> unit;
  std::string example;
  int64_t amounts = 0;
  for (size_t code = 0; code < uses.size(); ++code) {
    if (uses[code] == 0) continue;
    example = field.cells.texts()[code];
    if (amounts++ == 0) unit = UnitOf(example);
    if (!unit || UnitOf(example) != unit) return;
  }
  if (!unit || (amounts < kFewestAmounts && !(unit->empty() && field.parsed->numbers != 0))) return;
  const std::string path = trail.PathOf(field);
  place.Refuse(
      Quoted(path), " holds amounts such as ", Quoted(example), "; write plain numbers",
      LooksNumeric(example) ? Text(", name a table's decimal mark with ", Setting{"decimal"}) : "",
      ", or pass ", Setting{"ignore_column", EscapeControls(path)}, " or ",
      Setting{"category_column", EscapeControls(path)});
}

/// Words are a text if new ones keep coming, which the share of those seen only once tells.
FieldKind KindOfWords(const Leaf& field) {
  constexpr int64_t kFewWords = 64;
  const Indices& uses = field.parsed->uses;
  const int64_t distinct = std::ssize(uses) - std::ranges::count(uses, 0),
                once = std::ranges::count(uses, 1);
  const bool is_open = distinct > kFewWords ? 100 * once > field.parsed->words
                                            : once > 4 && 2 * once > field.parsed->words;
  return is_open ? FieldKind::Text : FieldKind::Category;
}

class Inferrer {
 public:
  Inferrer(const SampleDates& dates, const Cohort& data, const TreeOptions& options)
      : dates_(dates), data_(data), options_(options), groups_(data.GroupsOf(Count(data.size()))) {
    for (const Bag& bag : data.bags) labels_.insert(bag.labels.begin(), bag.labels.end());
  }

  void Add(const BranchPath& trail, int parent) {
    Branch& branch = trail.branch();
    const Leaf* clock = trail.is_root() ? nullptr : ClockOf(branch);
    const auto dated = schema.dated_by.find(trail.row_path);
    if (dated != schema.dated_by.end()) clock = branch.FieldNamed(dated->second);
    std::map<std::string_view, const Leaf*> by_name;
    for (const Leaf& field : branch.fields) by_name[field.name] = &field;
    TreeLevel level = {branch.name, parent};
    for (const auto& [name, field] : by_name) {
      if (!IsFeature(trail, *field, clock)) continue;
      tables.insert(field->table);
      for (const FieldKind kind : KindsOf(trail, *field)) {
        const TreeField& added = level.fields.emplace_back(TreeField{field->name, kind});
        if (field == clock && !added.has_words())
          level.clock = static_cast<int>(level.fields.size()) - 1;
      }
    }
    const int number = static_cast<int>(schema.levels.size());
    schema.levels.push_back(std::move(level));
    tables.insert(branch.table);
    std::map<std::string_view, Branch*> lists;
    for (Branch& list : branch.lists) lists[list.name] = &list;
    for (const auto& [name, list] : lists) {
      if (!list->is_unused && list->rows != 0) Add(trail.Into(*list), number);
    }
  }

  TreeSchema schema;
  std::set<int> tables;  ///< Those that give something.
  std::vector<std::string> ids, outcomes;

 private:
  /// Whether it is named as a label is, and has none but the samples' labels.
  bool LabelsRows(const Leaf& field, int64_t rows) const {
    const Columns& columns = data_.schema.columns;
    const std::string name = PlainName(field.own_name());
    const auto has_name = [&](int label) { return PlainName(TitleOf(columns, label)) == name; };
    if (!name.ends_with("label") && std::ranges::none_of(columns.labels(), has_name)) return false;
    for (int64_t row = 0; row < rows; ++row) {
      const double number = field.cells.NumberAt(row);
      if (field.cells.Has(row) && !labels_.contains(field.cells.TextAt(row)) &&
          !labels_.contains(Spell(number)))
        return false;
    }
    return true;
  }

  /// Whether nearly each group of samples has a short word of its own, as a driver has a surname.
  bool NamesGroups(const Leaf& field) const {
    constexpr size_t kFewestGroups = 10;
    if (groups_.size() < kFewestGroups || groups_.size() == data_.bags.size()) return false;
    std::set<int32_t> codes;
    size_t named = 0;
    for (const Indices& group : groups_) {
      const auto differs = [&](int64_t sample) { return !field.cells.AreSame(group[0], sample); };
      if (std::ranges::any_of(group, differs)) return false;
      if (!field.parsed->IsWord(group[0])) continue;
      if (std::ranges::count(field.cells.TextAt(group[0]), ' ') > 2) return false;
      codes.insert(field.cells.CodeAt(group[0]));
      ++named;
    }
    return named >= kFewestGroups && 5 * codes.size() > 4 * named;
  }

  bool IsFeature(const BranchPath& trail, const Leaf& field, const Leaf* clock) {
    const ParsedCells& holds = *field.parsed;
    if (field.is_unused || holds.numbers + holds.dates + holds.words == 0) return false;
    if (holds.words != 0 && !field.is_coded && !field.is_key && !Name(field.own_name()).IsId())
      RefuseSpoiltNumbers(trail, field, {data_.path});
    if (field.is_wanted) return true;
    if (field.is_key || &field == dates_.field) return false;
    if (options_.features.takes_all_features) return true;
    const Name name(field.own_name());
    // Whether there is a date of death tells the outcome, unless later dates are hidden.
    const bool dates_outcome = holds.dates != 0 && (name.IsEvent() || name.IsOutcome()) &&
                               (dates_.field == nullptr || field.record_size == 0);
    const bool is_outcome =
        trail.is_root() ? dates_outcome : LabelsRows(field, trail.branch().rows);
    const bool names_subject = trail.is_root() && field.record_size != 0 && NamesGroups(field);
    if (!is_outcome && !names_subject && !IsRowId(trail, field, clock)) return true;
    (is_outcome ? outcomes : ids).push_back(Quoted(trail.PathOf(field)));
    return false;
  }

  std::vector<FieldKind> KindsOf(const BranchPath& trail, const Leaf& field) const {
    // Among so many words, a number or a date is one more word.
    constexpr int64_t kWordsForEach = 20;
    const ParsedCells& holds = *field.parsed;
    if (field.is_coded || holds.has_codes ||
        (Name(field.own_name()).IsId() && !field.is_element && (!field.is_wanted || field.is_key)))
      return {FieldKind::Category};
    const auto dates_it = [&](const std::string& owner) {
      const auto dated = schema.dated_by.find(owner);
      return dated != schema.dated_by.end() && dated->second == field.name;
    };
    const bool is_time = dates_.are_numbers && (dates_it(trail.row_path) ||
                                                dates_it(PathIn(trail.row_path, field.record())));
    std::vector<FieldKind> kinds;
    if (kWordsForEach * holds.numbers > holds.words)
      kinds.push_back(is_time ? FieldKind::Age : FieldKind::Number);
    if (kWordsForEach * holds.dates > holds.words) {
      CheckOrderOfDays(field, trail.PathOf(field), {data_.path});
      const bool is_age = dates_.field != nullptr && !dates_.are_numbers && &field != dates_.field;
      kinds.push_back(is_age ? FieldKind::Age : FieldKind::Date);
    }
    if (holds.words != 0) kinds.push_back(KindOfWords(field));
    return kinds;
  }

  const SampleDates& dates_;
  const Cohort& data_;
  const TreeOptions& options_;
  std::vector<Indices> groups_;
  std::unordered_set<std::string> labels_;
};

}  // namespace

TreeSchema InferSchema(Branch& root, const SampleDates& dates, const Cohort& data,
                       const TreeOptions& options, Notices& notices) {
  Inferrer inferrer(dates, data, options);
  TreeSchema& schema = inferrer.schema;
  if (dates.field != nullptr) schema.as_of = dates.field->name;
  schema.dated_by = ChooseDates(root, dates, data, options, notices);
  inferrer.Add({{&root}}, TreeLevel::kNone);
  for (const int table : inferrer.tables) {
    if (table != 0) schema.links.push_back(options.links[table - 1]);
  }
  for (const auto& [kind, what, paths] :
       {std::tuple("ids", "ids", &inferrer.ids),
        {"outcomes", "outcomes or labels of rows", &inferrer.outcomes}}) {
    if (!paths->empty())
      notices.Add(kind, "these look like ", what, ", and are no features: ", Listed(*paths, ", "),
                  "; ", Setting{"feature_column"}, " makes a field one");
  }
  return std::move(schema);
}

}  // namespace sheaf::mil

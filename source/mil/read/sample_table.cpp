#include "sheaf/mil/read/sample_table.h"

#include <algorithm>

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/read/collector.h"
#include "sheaf/mil/read/columns.h"

namespace sheaf::mil {
namespace {

bool IsOwn(const Leaf& field) { return field.table == 0 && field.record_size == 0; }

/// Whether each row has a value of its own.
bool NamesEachRow(const Leaf& field, int64_t rows) {
  ByText<bool> seen;
  for (int64_t row = 0; row < rows; ++row) {
    if (!field.cells.Has(row) || !seen.emplace(field.cells.TextAt(row), true).second) return false;
  }
  return true;
}

/// As a setting gives a column by its number.
std::string Numbered(size_t column) { return Text('+', column + 1); }

class SampleTable {
 public:
  SampleTable(const std::string& path, Branch& root, const Indices& lines,
              const ReadOptions& options)
      : path_(path), root_(root), lines_(lines), asked_(options), options_(options) {
    std::set<Role> own_roles = {kBag};
    for (const Leaf& field : root.fields) {
      if (const std::optional<Role> role = RoleNamed(field.name); role && IsOwn(field))
        own_roles.insert(*role);
    }
    all_ = BagColumnsOf(root, [&](std::string_view name) {
      return !own_roles.contains(RoleNamed(name).value_or(kRoleCount));
    });
    bag_ = NamesOfBags(root, options, !options.bags.empty());
    const bool has_own_lists = std::ranges::count(root.lists, 0, &Branch::table) != 0;
    is_flat_ = options.bags.empty() && bag_ != nullptr && !has_own_lists &&
               (options.expected ? options.expected->width != 0 : !NamesEachRow(*bag_, root.rows));
  }

  Cohort Collect(const TreeOptions& unknown, Notices& notices) {
    Translate(unknown);
    const Columns columns = ChooseAll(notices);
    Collector collector(path_, columns, options_, ',');
    constexpr int64_t kRowsAtOnce = 4096;
    std::vector<Lines> stretches;
    for (int64_t first = 0; first < root_.rows; first += kRowsAtOnce)
      stretches.push_back({{}, first});
    collector.Add(stretches, [&](const Lines& part, Stretch& stretch) {
      for (int64_t row = part.before; row < std::min(part.before + kRowsAtOnce, root_.rows); ++row)
        AddRow(row, stretch);
    });
    Cohort data = std::move(collector).Finish(notices);
    Columns& settled = data.schema.columns;
    MarkFields(settled);
    if (data.size() != root_.rows) CheckRowsAgree(settled);
    if (bag_ == nullptr) {
      settled.names.pop_back();
      std::erase(settled.spare, --settled.count);
      for (int& column : settled.roles) column = column == settled.count ? Columns::kNone : column;
    }
    if (!lines_.empty()) std::erase(data.lines = lines_, 0);
    return data;
  }

 private:
  /// Gives each setting the number of its column, which may have a shorter title than its path.
  void Translate(const TreeOptions& unknown) {
    const auto translate = [&](std::string& name) {
      if (name.empty() || std::ranges::count(all_, name, &BagColumn::title) != 0) return;
      const auto found = std::ranges::find_if(all_, [&](const BagColumn& column) {
        return IsCalled(name, column.path, *column.field);
      });
      if (found != all_.end()) name = Numbered(found - all_.begin());
    };
    std::ranges::for_each(options_.columns, translate);
    std::ranges::for_each(options_.more_labels, translate);
    std::ranges::for_each(options_.split_columns, translate);
    translate(options_.stratum);
    options_.ignored = unknown.ignored;
    options_.features = unknown.wanted;
    options_.coded = unknown.coded;
    // New documents may lack what was to be left out.
    if (options_.expected) std::erase_if(options_.ignored, std::not_fn(LooksNumeric));
    for (size_t c = 0; c < all_.size(); ++c) {
      const Leaf& field = *all_[c].field;
      if (field.is_unused) options_.ignored.push_back(Numbered(c));
      if (field.is_wanted)
        (field.is_coded ? options_.coded : options_.features).push_back(Numbered(c));
    }
    if (bag_ != nullptr || asked_.columns[kBag].empty())
      options_.columns[kBag] =
          Numbered(std::ranges::find(all_, bag_, &BagColumn::field) - all_.begin());
    const auto names_label = [](const BagColumn& column) {
      return RoleNamed(column.title) == kLabel;
    };
    // As a table of labels with two columns has it.
    if (!asked_.bags.empty() && options_.columns[kLabel].empty() && asked_.links.empty() &&
        std::ranges::count_if(all_, &BagColumn::is_own) == 2 && all_[0].field == bag_ &&
        !all_[1].field->is_wanted && !Name(all_[1].title).IsSubjectId() &&
        !Name(all_[1].title).IsSplit() && std::ranges::none_of(all_, names_label))
      options_.columns[kLabel] = Numbered(1);
    options_.bags.clear();
    options_.decimal = '.';
    options_.draws = options_.draws && (is_flat_ || !lines_.empty());
  }

  Columns ChooseAll(Notices& notices) const {
    Heading heading;
    heading.has_trees = true;
    for (const BagColumn& column : all_) heading.names.push_back(column.title);
    if (bag_ == nullptr) heading.names.emplace_back("(number)");
    heading.width = static_cast<int>(heading.names.size());
    if (!options_.place[0].empty() && !is_flat_ && lines_.empty())
      Place{path_}.Refuse("only the instances of a table of numbers can be drawn; leave out ",
                          Setting{"x_column"});
    // For a model, what is no feature may yet be a field.
    Notices unheard;
    Columns columns =
        ChooseColumns(heading, options_, {path_}, options_.expected ? unheard : notices);
    if (!is_flat_ && lines_.empty()) columns.roles[kInstance] = Columns::kNone;
    std::vector<std::string> unasked;
    for (const int c : std::exchange(columns.features, {})) {
      const Leaf& field = *all_[c].field;
      const bool is_listed = !all_[c].rows.empty();
      if (field.is_instance ||
          (is_flat_ && field.table == 0 && (!field.is_key || columns.wanted.contains(c)))) {
        columns.features.push_back(c);
        continue;
      }
      if (options_.needs_labels) columns.spare.push_back(c);
      if (columns.wanted.contains(c) || (!field.is_key && (asked_.bags.empty() || is_listed))) {
        columns.fields.push_back(c);
      } else if (!field.is_key && field.table != 0) {
        unasked.push_back(Quoted(all_[c].title));
      }
    }
    std::ranges::sort(columns.spare);
    if (!unasked.empty() && !options_.expected)
      notices.Add("unused_column", "beside ", Setting{"bags"},
                  ", a bag's columns are features only if ", Setting{"feature_column"},
                  " names them, so these are none: ", Listed(unasked, ", "));
    if (options_.needs_labels && !is_flat_ && lines_.empty())
      columns.subject = SharedHistory(root_, all_);
    return columns;
  }

  void AddRow(int64_t row, Stretch& stretch) const {
    std::vector<std::string> texts;
    texts.reserve(all_.size() + 1);
    for (const BagColumn& column : all_) texts.push_back(column.TextOf(row));
    if (bag_ == nullptr) texts.push_back(std::to_string(row + 1));
    stretch.Add({root_.lines.empty() ? 0 : root_.lines[row], {texts.begin(), texts.end()}}, false,
                lines_.empty() || lines_[row] != 0);
  }

  void MarkFields(const Columns& columns) const {
    for (int c = 0; c < std::ssize(all_); ++c) {
      Leaf& field = *all_[c].field;
      field.is_unused = !std::ranges::binary_search(columns.fields, c);
      field.is_wanted = columns.wanted.contains(c);
    }
    for (const int c : columns.coded) all_[c].field->is_coded = true;
    for (const int c : columns.labels()) all_[c].field->is_label = true;
  }

  /// The first row of a bag stands for all of them.
  void CheckRowsAgree(const Columns& columns) const {
    const int by = columns.roles[columns.has(kMerge) ? kMerge : kBag];
    if (by >= std::ssize(all_)) return;
    ByText<int64_t> first_of;
    for (int64_t row = 0; row < root_.rows; ++row) {
      const auto [at, is_new] = first_of.try_emplace(all_[by].TextOf(row), row);
      const auto refuse = [&, &bag = at->first](const Member& member) {
        Place{path_, root_.lines.empty() ? 0 : root_.lines[row]}.Refuse(
            "the rows of bag ", Quoted(bag), " differ in ", Quoted(member.name),
            ", of which a bag can have only one; check ",
            asked_.SettingOf(columns.has(kMerge) ? kMerge : kBag), ", or pass ",
            Setting{"ignore_column", EscapeControls(member.name)});
      };
      if (is_new) continue;
      for (const Leaf& field : root_.fields) {
        const bool is_used = !field.is_unused || (!asked_.as_of.empty() &&
                                                  IsCalled(asked_.as_of[0], field.name, field));
        if (is_used && !field.cells.AreSame(row, at->second)) refuse(field);
      }
      for (const Branch& list : root_.lists) {
        const RowRange first = list.ranges[at->second], later = list.ranges[row];
        if (!list.is_unused && first != later && first.size() + later.size() != 0) refuse(list);
      }
    }
  }

  const std::string& path_;
  Branch& root_;
  const Indices& lines_;
  const ReadOptions& asked_;
  ReadOptions options_;  ///< For the table of all the columns.
  std::vector<BagColumn> all_;
  const Leaf* bag_ = nullptr;  ///< Null if the samples go by their numbers.
  bool is_flat_ = false;       ///< Whether a row of the file is an instance.
};

}  // namespace

Leaf* NamesOfBags(Branch& root, const ReadOptions& options, bool must) {
  const std::string& given =
      options.columns[options.columns[kBag].empty() && !must ? kMerge : kBag];
  if (!given.empty()) {
    for (Leaf& field : root.fields) {
      if (IsCalled(given, field.name, field)) return &field;
    }
    const double number = ParseNumber(given).value_or(0);
    const bool counts = number >= 1 && number <= static_cast<double>(root.fields.size());
    return counts ? &root.fields[static_cast<size_t>(number) - 1] : nullptr;
  }
  std::string of_model;
  if (const Columns* trained = options.expected ? &options.expected->columns : nullptr;
      trained != nullptr && trained->has(kBag))
    of_model = Lower(TitleOf(*trained, trained->roles[kBag]));
  // With dates or lists of their own, the rows of one id are several samples.
  const bool may_repeat =
      must || (options.expected ? options.expected->width != 0
                                : (options.as_of.empty() || options.as_of[0] == "none") &&
                                      std::ranges::count(root.lists, 0, &Branch::table) == 0);
  Leaf* best = nullptr;
  std::array<bool, 5> highest = {};
  for (Leaf& field : root.fields) {
    const Name name(field.name);
    const bool is_known = RoleNamed(field.name) == kBag, is_models = Lower(field.name) == of_model;
    const std::array rank = {
        is_models, is_known && PlainName(field.name).starts_with("bag"), is_known,
        must || name.IsId() || field.is_key,
        !must && (name.IsName() || ParsedCells(field.cells, root.rows, field.name).AreSerial())};
    if (!IsOwn(field) || field.is_wanted || field.is_unused || rank <= highest) continue;
    if (!must && !(may_repeat && (is_known || is_models)) && !NamesEachRow(field, root.rows))
      continue;
    best = &field;
    highest = rank;
  }
  return best;
}

Cohort CollectSamples(const std::string& path, Branch& root, const Indices& lines,
                      const ReadOptions& options, const TreeOptions& unknown, Notices& notices) {
  return SampleTable(path, root, lines, options).Collect(unknown, notices);
}

}  // namespace sheaf::mil

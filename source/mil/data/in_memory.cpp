#include "sheaf/mil/data/in_memory.h"

#include <algorithm>

#include "sheaf/mil/data/empty_bags.h"
#include "sheaf/mil/data/groups.h"
#include "sheaf/mil/data/held_table.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/data/screening.h"
#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/types.h"

namespace sheaf::mil {
namespace {

constexpr Place kHeld{"bags"};

bool IsNarrow(const XTensor& matrix) { return detail::IsHalf(matrix.dtype()); }

/// While the bags are read, their own columns come first, so that messages number them as the
/// caller does. A model has them after the bag and the labels, as most files do.
void MoveBagFirst(Columns& columns, int fields) {
  const int moved = 1 + static_cast<int>(columns.labels().size());
  const auto renumber = [&](int& c) {
    if (c != Columns::kNone && c < fields + moved) c += c < fields ? moved : -fields;
  };
  std::ranges::for_each(columns.roles, renumber);
  std::ranges::for_each(columns.more_labels, renumber);
  std::ranges::for_each(columns.features, renumber);
  if (const auto first = columns.names.begin(); !columns.names.empty())
    std::rotate(first, first + fields, first + fields + moved);
}

class HeldBags final : public Origin {
 public:
  HeldBags(HeldRows rows, std::vector<Label> labels, DatasetOptions options)
      : rows_(std::move(rows)), labels_(std::move(labels)), options_(std::move(options)) {}

  Cohort Read(const Purpose& purpose, Notices& notices) const override {
    const FeatureOptions options = FeatureOptionsFor(purpose);
    if (options.expected && !options.expected->tree.empty() && !rows_.add_trees)
      kHeld.Refuse("the model takes documents with fields such as ",
                   Quoted(*options.expected->tree.Paths().begin()), ", but these bags have none");
    if (!options_.as_of.empty() && !rows_.add_trees)
      kHeld.Refuse(Setting{"as_of"},
                   " names a date of the whole bag, which only documents have; give each bag as a "
                   "record with that date and a list of its rows");
    const bool is_in_place = IsUsedInPlace(purpose);
    const int fields = is_in_place ? 0 : static_cast<int>(rows_.width());
    Cohort data = DescribeBags(purpose, fields);
    if (!options.keeps_spellings) JoinSpellings(data, notices);
    if (is_in_place) {
      TakeMatrices(data);
      if (rows_.add_trees) {
        TakeTrees(data, options, notices);
      } else if (data.width() == 0 && purpose.expected != nullptr) {
        data.schema.width = purpose.expected->width;
      }
    } else {
      ChooseFeatures(data.schema.columns, purpose.expected);
      FillTable(rows_, options, data, notices);
      data.event_column.reset();
      MoveBagFirst(data.schema.columns, fields);
    }
    NoteEmptyBags(data, notices);
    if (!purpose.needs_labels()) return data;
    if (options.finds_groups) JoinCopies(data, options, notices);
    if (is_in_place && data.has_matrix() && !options.expected && !options.takes_all_features)
      ScreenFiles(data, Alone(), options, kHeld);
    return data;
  }

  Tasks TasksOf(const Cohort& data, Notices& notices) const override {
    Tasks tasks;
    for (const Label& label : labels_) {
      constexpr std::array kKinds = {"classification", "regression", "survival"};
      const size_t position = tasks.size();
      const auto differs = [&](const Bag& bag) { return bag.labels != data.bags[0].labels; };
      if (std::ranges::none_of(data.bags, differs))
        kHeld.Refuse("every bag has the label ", Quoted(data.bags[0].labels[position]));
      // The caller's classes are what they are, however alike they are spelled.
      const TaskOptions options{kKinds[static_cast<int>(label.kind)], label.positive_class, true};
      tasks.push_back(ChooseTask(data, position, options, notices));
      if (labels_.size() > 1) tasks.back().name = TitleOfLabel(position);
    }
    return tasks;
  }

 private:
  bool is_survival() const { return !labels_.empty() && labels_[0].kind == Label::Kind::Survival; }
  bool has_names() const { return !rows_.fields.empty() && !rows_.fields[0].name.empty(); }

  std::string TitleOfLabel(size_t position) const {
    if (!labels_[position].name.empty()) return labels_[position].name;
    return is_survival() ? "time" : labels_.size() == 1 ? "label" : Text("label", position + 1);
  }

  FeatureOptions FeatureOptionsFor(const Purpose& purpose) const {
    FeatureOptions options;
    if (purpose.expected != nullptr) options.expected = *purpose.expected;
    options.is_survival = is_survival();
    options.finds_groups = !options_.no_groups;
    options.finds_splits = false;
    options.takes_all_features = options_.all_features;
    options.keeps_spellings = options_.keep_spellings;
    options.allows_unseen = purpose.allows_unseen;
    return options;
  }

  bool IsUsedInPlace(const Purpose& purpose) const {
    if (rows_.width() == 0 || rows_.add_trees) return true;
    if (!rows_.fields.empty() || !options_.ignore_column.empty()) return false;
    if (const Schema* expected = purpose.expected)
      return expected->categories.empty() && expected->width == rows_.width();
    return options_.feature_column.empty() && options_.category_column.empty() &&
           (!options_.names.empty() || std::ranges::all_of(rows_.matrices, IsNarrow));
  }

  void CheckLabels(const Purpose& purpose) const {
    if (labels_.empty()) kHeld.Refuse("this job needs labels, and the Dataset has none");
    if (purpose.expected == nullptr) return;
    if (labels_.size() != purpose.tasks.size())
      kHeld.Refuse("the model has ", purpose.tasks.size(), " labels, but the bags have ",
                   labels_.size());
    if (is_survival() != purpose.tasks[0].is_survival)
      kHeld.Refuse(is_survival() ? "the label is" : "the model is", " of survival, but the ",
                   is_survival() ? "model" : "label", " is not");
  }

  /// The bags without their rows, and the columns that a file with so many `fields` would have.
  Cohort DescribeBags(const Purpose& purpose, int fields) const {
    Cohort data;
    data.path = kHeld.path;
    data.bags.resize(rows_.bags());
    Columns& columns = data.schema.columns;
    columns.count = fields;
    for (int f = 0; f < fields && has_names(); ++f) columns.names.push_back(rows_.fields[f].name);
    const auto add_column = [&](const std::string& name) {
      if ((fields != 0 && has_names()) || rows_.add_trees) columns.names.push_back(name);
      return columns.count++;
    };
    columns.roles[kBag] = add_column("bag");
    for (int64_t b = 0; b < data.size(); ++b)
      data.bags[b].name = options_.names.empty() ? std::to_string(b) : options_.names[b];
    if (!purpose.needs_labels()) return data;

    CheckLabels(purpose);
    const auto add_label = [&](const std::string& name, const std::vector<std::string>& values) {
      (columns.has(kLabel) ? columns.more_labels.emplace_back() : columns.roles[kLabel]) =
          add_column(name);
      for (int64_t b = 0; b < data.size(); ++b) {
        if (values[b].empty())
          kHeld.Refuse("the ", name, " of bag ", Quoted(data.bags[b].name), " is missing");
        data.bags[b].labels.push_back(values[b]);
      }
    };
    for (size_t i = 0; i < labels_.size(); ++i) add_label(TitleOfLabel(i), labels_[i].values);
    if (is_survival())
      add_label(labels_[0].event_name.empty() ? "event" : labels_[0].event_name, labels_[0].events);
    const auto add_role = [&](Role role, const std::vector<std::string>& values,
                              std::string Bag::*member) {
      if (values.empty()) return;
      columns.roles[role] = add_column(std::string(kRoleNames[role]));
      for (int64_t b = 0; b < data.size(); ++b) {
        if (values[b].empty())
          kHeld.Refuse("the ", kRoleNames[role], " of bag ", Quoted(data.bags[b].name),
                       " is missing");
        data.bags[b].*member = values[b];
      }
    };
    add_role(kGroup, options_.groups, &Bag::group);
    if (purpose.takes_folds()) add_role(kFold, options_.folds, &Bag::fold);
    return data;
  }

  /// Makes each matrix the one source of its bag.
  void TakeMatrices(Cohort& data) const {
    // A summary is as large as 16 rows in 16 bits.
    constexpr int64_t kFewestRowsSummarised = 16;
    data.schema.width = rows_.width();
    int64_t values = 0;
    for (const XTensor& matrix : rows_.matrices) values += matrix.size();
    // So many at a time, since the summaries of small bags are larger than the bags.
    constexpr int64_t kAtOnce = 256;
    for (int64_t first = 0; first < data.size(); first += kAtOnce) {
      std::vector<Examined> examined(std::min(kAtOnce, data.size() - first));
      detail::ParallelFor(std::ssize(examined), values, [&](int64_t i) {
        const XTensor& matrix = rows_.matrices[first + i];
        Bag& bag = data.bags[first + i];
        Source& source = bag.sources.emplace_back(Source{.name = bag.name, .id = first + i});
        if (matrix.size() == 0) return;
        source.kept.features = IsNarrow(matrix) ? matrix : Cast(matrix, DataType::Float32);
        examined[i] = Examine(source.kept.features);
      });
      for (int64_t i = 0; i < std::ssize(examined); ++i) {
        Bag& bag = data.bags[first + i];
        if (const std::optional<int64_t> feature = examined[i].FirstInfinite())
          kHeld.Refuse("in bag ", Quoted(bag.name), ", feature ", *feature + 1,
                       " holds a value that is infinite, or beyond Float32");
        AddRows(examined[i], bag.sources[0], bag, data);
        if (bag.size < kFewestRowsSummarised) bag.summary = Summary();
      }
    }
  }

  void TakeTrees(Cohort& data, const FeatureOptions& options, Notices& notices) const {
    if (options.expected && data.width() != 0 && data.width() != options.expected->width)
      kHeld.Refuse("the matrices have ", data.width(), " features, but the model takes ",
                   options.expected->width);
    for (Bag& bag : data.bags) {
      if (data.width() == 0) bag.sources.clear();
    }
    rows_.add_trees(data, options, notices);
  }

  /// By its name, or else by its number from 1.
  int ColumnNamed(const std::string& name, const Setting& setting) const {
    const auto field = std::ranges::find(rows_.fields, name, &Field::name);
    if (has_names() && field != rows_.fields.end())
      return static_cast<int>(field - rows_.fields.begin());
    const double number = ParseNumber(name).value_or(0);
    if (!(number >= 1 && number <= static_cast<double>(rows_.width())) || IsFraction(name))
      kHeld.Refuse(setting, ' ', Quoted(name), " is not among the ", rows_.width(),
                   " columns, which count from 1");
    return static_cast<int>(number) - 1;
  }

  void ChooseFeatures(Columns& columns, const Schema* expected) const {
    for (const std::string& name : options_.ignore_column)
      columns.ignored.insert(ColumnNamed(name, {"ignore_column"}));
    for (const std::string& name : options_.feature_column)
      columns.wanted.insert(ColumnNamed(name, {"feature_column"}));
    for (const std::string& name : options_.category_column)
      columns.wanted.insert(columns.coded.emplace_back(ColumnNamed(name, {"category_column"})));
    for (int c = 0; c < rows_.width(); ++c) {
      if (!columns.ignored.contains(c)) columns.features.push_back(c);
    }
    if (columns.features.empty()) kHeld.Refuse("no column is left for features");
    if (expected == nullptr) return;
    columns.features = has_names() && !expected->features.empty()
                           ? ColumnsByName(expected->features)
                           : ColumnsByPosition(columns.features, *expected);
  }

  std::vector<int> ColumnsByName(const std::vector<std::string>& features) const {
    std::map<std::string_view, int> column_of;
    for (const Field& field : rows_.fields) column_of.emplace(field.name, column_of.size());
    std::vector<int> found;
    std::vector<std::string> absent;
    for (const std::string& name : features) {
      if (column_of.contains(name)) {
        found.push_back(column_of[name]);
      } else {
        absent.push_back(Quoted(name));
      }
    }
    if (!absent.empty())
      kHeld.Refuse("the model needs the feature", absent.size() > 1 ? "s " : " ",
                   Listed(absent, ", "), ", but no column has such a name");
    return found;
  }

  /// The bags have either the model's features, or all that its training bags had.
  std::vector<int> ColumnsByPosition(std::vector<int> free, const Schema& expected) const {
    if (std::ssize(free) == expected.Sources()) return free;
    const Columns& trained = expected.columns;
    std::vector<int> own, found;
    const std::vector<int> labels = trained.labels();
    for (int c = 0; c < trained.count; ++c) {
      if (c != trained.roles[kBag] && std::ranges::count(labels, c) == 0) own.push_back(c);
    }
    // Groups that were given beside the bags came last.
    if (std::ssize(own) == rows_.width() + 1 && own.back() == trained.roles[kGroup]) own.pop_back();
    if (std::ssize(own) != rows_.width() || std::ssize(trained.features) != expected.Sources())
      kHeld.Refuse("there are ", free.size(), " features, but the model takes ",
                   expected.Sources());
    for (const int column : trained.features) {
      const auto place = std::ranges::lower_bound(own, column);
      if (place == own.end()) kHeld.Refuse("the model's columns contradict each other");
      found.push_back(static_cast<int>(place - own.begin()));
    }
    return found;
  }

  HeldRows rows_;
  std::vector<Label> labels_;
  DatasetOptions options_;
};

}  // namespace

int64_t HeldRows::width() const {
  if (!fields.empty()) return std::ssize(fields);
  const auto filled = std::ranges::find_if(matrices, &XTensor::size);
  return filled == matrices.end() ? 0 : filled->dim(1);
}

std::shared_ptr<const Origin> InMemory(HeldRows rows, std::vector<Label> labels,
                                       DatasetOptions options) {
  return std::make_shared<HeldBags>(std::move(rows), std::move(labels), std::move(options));
}

}  // namespace sheaf::mil

#include "sheaf/mil/read/open.h"

#include <algorithm>

#include "sheaf/mil/data/origin.h"
#include "sheaf/mil/read/nested.h"
#include "sheaf/mil/read/rank_copies.h"
#include "sheaf/mil/read/read.h"

namespace sheaf::mil {
namespace {

void CheckAgree(const FileOptions& given) {
  const auto exclude = [](bool holds, const char* first, const char* second) {
    if (holds) throw InputError(Text(Setting{first}, " excludes ", Setting{second}));
  };
  const bool has_time = !given.time_column.empty(), has_folds = !given.fold_column.empty(),
             has_events = !given.event_column.empty() || !given.censored_column.empty();
  exclude(has_time && !given.label_column.empty(), "time_column", "label_column");
  exclude(has_time && !given.task.empty(), "time_column", "task");
  exclude(has_time && !given.positive_class.empty(), "time_column", "positive_class");
  exclude(!given.event_column.empty() && !given.censored_column.empty(), "event_column",
          "censored_column");
  exclude(has_folds && !given.split_column.empty(), "fold_column", "split_column");
  exclude(has_folds && !given.splits.empty(), "fold_column", "splits");
  exclude(!given.split_column.empty() && !given.splits.empty(), "split_column", "splits");
  if (has_time && !has_events)
    throw InputError(Text(Setting{"time_column"}, " requires ", Setting{"event_column"}, " or ",
                          Setting{"censored_column"}));
  if (!has_time && (has_events || given.event_value))
    throw InputError(Text("a column of events requires ", Setting{"time_column"}));
  if (given.x_column.empty() != given.y_column.empty())
    throw InputError(Text(Setting{"x_column"}, " and ", Setting{"y_column"}, " go together"));
  CheckAmong("task", given.task, {"classification", "regression"});
  CheckAmong("label_case", given.label_case, {"keep", "ignore"});
  CheckAmong("event_value", Text(given.event_value.value_or(1)), {"0", "1"});
  CheckAmong("decimal", Text(given.decimal.value_or('.')), {".", ","});
  CheckAmong("separator", Text(given.separator.value_or(',')), {",", ";", "\t", "|", " "});
}

ReadOptions ReadOptionsOf(const FileOptions& given) {
  ReadOptions options;
  options.bags = given.bags;
  options.mixes_encoders = given.mixed_encoders;
  options.columns = {given.bag_column,   given.time_column, given.instance_column,
                     given.group_column, given.fold_column, given.merge_by};
  if (!given.label_column.empty()) {
    options.columns[kLabel] = given.label_column[0];
    options.more_labels.assign(given.label_column.begin() + 1, given.label_column.end());
  }
  options.is_survival = !given.time_column.empty();
  if (options.is_survival) {
    options.more_labels = {given.event_column + given.censored_column};
    options.marks_censoring =
        given.event_value ? given.event_value == 0 : given.event_column.empty();
    options.is_sure_of_events = given.event_value.has_value();
  }
  options.ignored = given.ignore_column;
  options.features = given.feature_column;
  options.coded = given.category_column;
  options.split_columns = given.split_column;
  options.splits = given.splits;
  options.links = given.link;
  options.as_of = given.as_of;
  options.stratum = given.by;
  options.place = {given.x_column, given.y_column};
  options.encoding = given.encoding;
  options.header = given.header;
  options.separator = given.separator;
  options.decimal = given.decimal;
  options.fold_case = given.label_case == "ignore";
  options.skips_unlabelled = given.skip_unlabelled;
  options.ignores_weights = given.ignore_weights;
  options.takes_all_features = given.all_features;
  options.finds_groups = !given.no_groups;
  options.finds_splits = !given.no_splits;
  options.keeps_spellings = given.keep_spellings;
  return options;
}

void CheckEachRankCanRead(const std::string& path, const Ranks& ranks) {
  if (std::error_code absent;
      ranks.are_several() && (path == "-" || std::filesystem::is_other(path, absent)))
    Place{path}.Refuse("each rank reads this for itself, so it must be a file and not a pipe");
}

class Files final : public Origin {
 public:
  Files(std::string path, const FileOptions& given)
      : path_(std::move(path)),
        options_(ReadOptionsOf(given)),
        tasks_{options_.is_survival ? "survival" : given.task,
               options_.fold_case ? Lower(given.positive_class) : given.positive_class,
               given.label_case == "keep"} {}

  Cohort Read(const Purpose& purpose, Notices& notices) const override {
    CheckEachRankCanRead(path_, purpose.ranks);
    CheckEachRankCanRead(options_.splits, purpose.ranks);
    for (const std::string& link : options_.links)
      CheckEachRankCanRead(FileOfLink(link), purpose.ranks);
    Cohort data = ReadCohort(path_, OptionsFor(purpose), notices);
    if (purpose.ranks.are_several() && !data.is_table() && data.has_matrix())
      RequireSameCopies(data, purpose.ranks);
    return data;
  }

  Tasks TasksOf(const Cohort& data, Notices& notices) const override {
    return ChooseTasks(data, tasks_, notices);
  }

 private:
  ReadOptions OptionsFor(const Purpose& purpose) const {
    ReadOptions options = options_;
    options.needs_labels = purpose.needs_labels();
    options.takes_folds = purpose.takes_folds();
    options.allows_unseen = purpose.allows_unseen;
    options.is_literal = purpose.is_literal;
    options.locates = purpose.locates;
    options.draws = purpose.draws;
    options.memory = purpose.memory;
    options.team = &purpose.team();
    options.on_kept = purpose.on_kept;
    if (purpose.expected == nullptr) return options;
    if (options.is_survival && !purpose.tasks[0].is_survival)
      Place{path_}.Refuse("the model is not a model of survival; leave out ",
                          Setting{"time_column"}, " and ", Setting{"event_column"});
    options.is_survival = purpose.tasks[0].is_survival;
    options.expected = *purpose.expected;
    options.expected_classes = purpose.tasks[0].classes;
    return options;
  }

  std::string path_;
  ReadOptions options_;
  TaskOptions tasks_;
};

}  // namespace

Dataset Open(const std::filesystem::path& path, const FileOptions& options) {
  CheckAgree(options);
  return Dataset(std::make_shared<Files>(path, options));
}

}  // namespace sheaf::mil

#include "sheaf/mil/data/task.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {
namespace {

constexpr size_t kMostClasses = 10000;

bool IsNumber(const std::string& label) { return ParseNumber(label).has_value(); }

/// One column of labels.
struct LabelColumn {
  /// What a message about it starts with.
  std::string Prefix() const {
    return data.bags[0].labels.size() == 1
               ? ""
               : Text("in ", ColumnName(data.schema.columns, column), ", ");
  }
  template <class... Parts>
  [[noreturn]] void Refuse(int64_t line, const Parts&... cause) const {
    Place{data.path, line}.Refuse(Prefix(), cause...);
  }
  const std::string& Of(const Bag& bag) const { return bag.labels[position]; }

  const Cohort& data;
  size_t position;
  int column =
      data.schema.columns.has(kLabel) ? data.schema.columns.labels()[position] : Columns::kNone;
};

bool AsksForRegression(const LabelColumn& label, const std::vector<std::string>& labels,
                       Notices& notices) {
  if (label.data.nominal.contains(label.column)) return false;
  const size_t numbers = std::ranges::count_if(labels, IsNumber);
  if (numbers < labels.size()) {
    if (numbers < 2 || 2 * numbers <= labels.size()) return false;
    const Bag& bag = *std::ranges::find_if_not(
        label.data.bags, [&](const Bag& one) { return IsNumber(label.Of(one)); });
    label.Refuse(bag.line, "the label ", Quoted(label.Of(bag)),
                 " is text among numbers; correct it, or pass ", Setting{"task", "classification"});
  }
  if (std::ranges::any_of(labels, IsFraction)) {
    notices.Add("task", label.Prefix(),
                "the labels have fractions, so this is a regression; for classes, pass ",
                Setting{"task", "classification"});
    return true;
  }
  if (labels.size() > kMostNumberedClasses)
    label.Refuse(0, "the labels are ", labels.size(), " different whole numbers; pass ",
                 Setting{"task", "regression"}, " or ", Setting{"task", "classification"},
                 ", or "
                 "for survival ",
                 Setting{"time_column"}, " and ", Setting{"event_column"});
  if (labels.size() > 2)
    notices.Add("task", label.Prefix(), "the labels are read as ", labels.size(),
                " classes; for a regression, pass ", Setting{"task", "regression"});
  return false;
}

void CheckSpellings(const LabelColumn& label) {
  std::set<std::string_view> seen;
  std::map<std::string, const Bag*> first;
  for (const Bag& bag : label.data.bags) {
    const std::string& name = label.Of(bag);
    if (!seen.insert(name).second) continue;
    const Bag& other =
        *first.emplace(label.data.schema.is_literal ? Lower(name) : LooseKey(name), &bag)
             .first->second;
    if (&other == &bag) continue;
    const bool is_case = Lower(name) == Lower(label.Of(other));
    label.Refuse(bag.line, "the label ", Quoted(name), " differs only in ",
                 is_case ? "letter case" : "spelling", " from ", Quoted(label.Of(other)), ' ',
                 WhereIs(other),
                 is_case ? Text("; pass ", Setting{"label_case", "ignore"}, " or ")
                         : "; correct it, or pass ",
                 Setting{"label_case", "keep"});
  }
}

/// Refuses to take times of survival for plain amounts, or for classes.
void CheckIsNoTime(const LabelColumn& label, const std::vector<std::string>& labels,
                   const TaskOptions& options) {
  const Columns& columns = label.data.schema.columns;
  const auto is_time = [](const std::string& text) { return ParseNumber(text).value_or(-1) >= 0; };
  if (label.data.schema.is_literal || labels.size() <= 2 || !std::ranges::all_of(labels, is_time))
    return;
  std::optional<int> events = label.data.event_column;
  for (const int column : columns.labels()) {
    if (!events && options.kind.empty() && column != label.column &&
        Name(TitleOf(columns, column)).MeaningOfOne())
      events = column;
  }
  if (!events) return;
  const std::string title = TitleOf(columns, label.column), of_events = TitleOf(columns, *events);
  const std::optional<bool> meaning = Name(of_events).MeaningOfOne();
  const bool says_nothing =
      std::set<std::string>{"label", "target", "y"}.contains(PlainName(title));
  if (!Name(title).IsTime() && !(says_nothing && meaning && labels.size() > kMostNumberedClasses))
    return;
  label.Refuse(0, "the labels look like times and ", ColumnName(columns, *events),
               " like their events, so censored times would be taken for true ones; pass ",
               Setting{"time_column", Text(label.column + 1)}, ' ',
               Setting{meaning == false ? "censored_column" : "event_column", Text(*events + 1)},
               ", or if none is censored ",
               label.data.event_column ? Setting{"ignore_column", Text(*events + 1)}
                                       : Setting{"task", "regression"});
}

/// Whether a class's name says that it is the absence of the `other`.
bool SoundsNegative(const std::string& name, const std::string& other) {
  static const std::set<std::string> words = {"benign", "control",  "false", "healthy",
                                              "neg",    "negative", "no",    "normal"};
  static const std::set<std::string> prefixes = {"in", "no", "non", "not", "un"};
  if (words.contains(name)) return true;
  if (!name.ends_with(other)) return false;
  const std::string prefix = name.substr(0, name.size() - other.size());
  return prefixes.contains(prefix.substr(0, prefix.find_first_of(" -_")));
}

/// 1 if the names say that the first of two classes is the positive one, -1 if they say that the
/// second is, and otherwise 0.
int SignOfNames(const std::string& first, const std::string& second) {
  const auto sign_of = [](const std::string& name, const std::string& other) {
    if (SoundsNegative(Lower(name), Lower(other)) || name.ends_with('-')) return -2;
    return name.ends_with('+') || (Lower(name) == "t" && Lower(other) == "f") ? 2
                                                                              : Name(name).Sign();
  };
  return std::clamp(sign_of(first, second) - sign_of(second, first), -1, 1);
}

/// Puts the positive one of two classes last: the larger number, the one that the names mark, or
/// else the rarer.
void ChoosePositive(const LabelColumn& label, std::vector<std::string>& classes, Notices& notices) {
  const int64_t firsts = std::ranges::count(label.data.bags, classes[0],
                                            [&](const Bag& bag) { return label.Of(bag); });
  int sign = 0;
  const char* reason = "";
  if (label.data.schema.is_literal) {
    sign = SoundsNegative(Lower(classes[1]), Lower(classes[0])) ? 1 : -1;
  } else if (!std::ranges::all_of(classes, IsNumber)) {
    sign = SignOfNames(classes[0], classes[1]);
    if (sign == 0 && 2 * firsts != label.data.size()) {
      sign = 2 * firsts < label.data.size() ? 1 : -1;
      reason = ", the rarer";
    }
  }
  if (sign > 0) std::swap(classes[0], classes[1]);
  if (classes[1] != "1")
    notices.Add("positive_class", label.Prefix(), "the positive class is ", Quoted(classes[1]),
                reason, "; ", Setting{"positive_class"}, " changes that");
}

Task TaskOf(const LabelColumn& label, const TaskOptions& options, Notices& notices) {
  std::set<std::string> distinct;
  for (const Bag& bag : label.data.bags) distinct.insert(label.Of(bag));
  std::vector<std::string> labels(distinct.begin(), distinct.end());
  if (labels.size() < 2)
    label.Refuse(0, "every bag has the label ", Quoted(labels[0]), "; check ",
                 Setting{"label_column"}, " and ", Setting{"bag_column"});
  CheckIsNoTime(label, labels, options);
  const bool is_regression = options.kind.empty() ? AsksForRegression(label, labels, notices)
                                                  : options.kind == "regression";
  if (!options.positive.empty() &&
      (is_regression || labels.size() != 2 || !distinct.contains(options.positive)))
    label.Refuse(0, Setting{"positive_class"}, " ", Quoted(options.positive),
                 " is not one of exactly two classes");
  if (is_regression) return {};

  if (labels.size() > kMostClasses)
    label.Refuse(0, "there are ", labels.size(), " classes, and at most ", kMostClasses,
                 " are allowed; check ", Setting{"label_column"});
  if (!options.keep_case) CheckSpellings(label);
  for (const char* mark : {"None", "-", "."}) {
    if (labels.size() > 2 && distinct.contains(mark))
      notices.Add("missing_label", label.Prefix(), "the label ", Quoted(mark),
                  " is read as a class; if it means that the label is "
                  "missing, remove those bags");
  }
  if (std::ranges::all_of(labels, IsNumber)) {
    Indices order = Count(std::ssize(labels));
    SortBy(order,
           [&](int64_t a, int64_t b) { return ParseNumber(labels[a]) < ParseNumber(labels[b]); });
    const std::vector<std::string> unsorted = labels;
    for (size_t i = 0; i < order.size(); ++i) labels[i] = unsorted[order[i]];
  }
  if (labels.size() == 2 && options.positive.empty()) {
    ChoosePositive(label, labels, notices);
  } else if (labels.size() == 2 && options.positive == labels[0]) {
    std::swap(labels[0], labels[1]);
  }
  return {labels};
}

std::vector<double> TargetsOf(const LabelColumn& label, const Task& task) {
  std::map<std::string, double> positions;
  for (const std::string& name : task.classes) positions.emplace(name, positions.size());
  std::vector<double> targets;
  for (const Bag& bag : label.data.bags) {
    const std::string& name = label.Of(bag);
    if (task.has_classes() && !positions.contains(name))
      label.Refuse(bag.line, "the label ", Quoted(name),
                   " is not among the model's classes, such as ", Quoted(task.classes[0]), " and ",
                   Quoted(task.classes[1]));
    const double target = targets.emplace_back(
        task.has_classes() ? positions[name] : ParseNumber(name).value_or(NAN));
    if (task.is_survival && !(target >= 0 && std::isfinite(target)))
      label.Refuse(bag.line, "the time ", Quoted(name), " is not a number of 0 or more");
    if (task.is_regression() && !std::isfinite(static_cast<float>(target)))
      label.Refuse(bag.line, "the label ", Quoted(name),
                   " is not a finite Float32, which a regression needs");
  }
  return targets;
}

std::vector<bool> EventsOf(const LabelColumn& label) {
  static const std::map<std::string, bool> words = {
      {"dead", true},   {"deceased", true}, {"1:deceased", true}, {"event", true},
      {"alive", false}, {"living", false},  {"0:living", false},  {"censored", false}};
  std::vector<bool> events;
  for (const Bag& bag : label.data.bags) {
    const auto word = words.find(Lower(label.Of(bag)));
    const std::optional<bool> event =
        word != words.end() ? word->second : ParseYesOrNo(label.Of(bag));
    if (!event)
      label.Refuse(bag.line, "the event is ", Quoted(label.Of(bag)),
                   label.data.schema.columns.marks_censoring
                       ? "; write 1 where the time is censored, and 0 where it is not"
                       : "; write 1 where it was seen, and 0 where the time is censored");
    events.push_back(*event);
  }
  return events;
}

}  // namespace

int64_t FirstOutput(const Tasks& tasks, size_t task) {
  int64_t first = 0;
  for (const Task& earlier : std::span(tasks).first(task)) first += earlier.outputs();
  return first;
}

Task ChooseTask(const Cohort& data, size_t position, const TaskOptions& options, Notices& notices) {
  if (options.kind != "survival") return TaskOf({data, position}, options, notices);
  const LabelColumn events{data, position + 1};
  if (std::ranges::count(EventsOf(events), true) == 0)
    events.Refuse(
        0, "every time is censored; check ",
        Setting{data.schema.columns.marks_censoring ? "censored_column" : "event_column"});
  return {.is_survival = true};
}

Tasks ChooseTasks(const Cohort& data, const TaskOptions& options, Notices& notices) {
  if (options.kind == "survival") return {ChooseTask(data, 0, options, notices)};
  Tasks tasks;
  const size_t count = data.bags[0].labels.size();
  for (size_t position = 0; position < count; ++position) {
    const LabelColumn label{data, position};
    tasks.push_back(TaskOf(label, options, notices));
    if (count == 1) break;
    tasks.back().name = TitleOf(data.schema.columns, label.column);
    if (std::ranges::count(tasks, tasks.back().name, &Task::name) > 1)
      label.Refuse(0, "the name is another label's too; rename one");
  }
  return tasks;
}

Problem::Problem(const Cohort& bags, Tasks asked) : data(bags), tasks(std::move(asked)) {
  for (size_t task = 0; task < tasks.size(); ++task)
    targets.push_back(TargetsOf({data, task}, tasks[task]));
  if (tasks[0].is_survival) events = EventsOf({data, 1});
}

std::vector<int64_t> Problem::ClassSizes(size_t task, const Indices& bags) const {
  if (!tasks[task].has_classes()) return {};
  std::vector<int64_t> sizes(tasks[task].classes.size());
  for (const int64_t bag : bags) ++sizes[std::llround(targets[task][bag])];
  return sizes;
}

void NoteRareClass(const Problem& problem, Notices& notices) {
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    const std::vector<int64_t> sizes = problem.ClassSizes(t, Count(problem.data.size()));
    for (size_t c = 0; c < sizes.size(); ++c) {
      if (3 * sizes[c] * std::ssize(sizes) >= problem.data.size()) continue;
      return notices.Add("rare_class", "class ", Quoted(task.classes[c]),
                         task.name.empty() ? "" : " of " + Quoted(task.name), " has only ",
                         sizes[c], " of the bags, so it will seldom be predicted; ",
                         Setting{"balance"}, " gives each class the same weight");
    }
  }
}

}  // namespace sheaf::mil

#include "mil/data/task.h"
#include "mil/data/columns.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "mil/data/numbers.h"

namespace mil {
namespace {

/// More whole numbers than this could as well be counts as classes.
constexpr size_t kMostNumberedClasses = 20;
constexpr size_t kMostClasses = 10000;

bool IsNumber(const std::string& label) { return ParseNumber(label).has_value(); }

/// One column of labels.
struct Label {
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

  const Dataset& data;
  size_t position;
  int column =
      data.schema.columns.has(kLabel) ? data.schema.columns.labels()[position] : Columns::kNone;
};

bool AsksForRegression(const Label& label, const std::vector<std::string>& labels,
                       Notices& notices) {
  if (label.data.nominal.contains(label.column)) return false;
  const size_t numbers = std::ranges::count_if(labels, IsNumber);
  if (numbers < labels.size()) {
    if (numbers < 2 || 2 * numbers <= labels.size()) return false;
    const Bag& bag = *std::ranges::find_if_not(
        label.data.bags, [&](const Bag& one) { return IsNumber(label.Of(one)); });
    label.Refuse(bag.line, "the label ", Quoted(label.Of(bag)),
                 " is text among numbers; correct it, or pass --task classification");
  }
  if (std::ranges::any_of(labels, IsFraction)) {
    notices.Add("task", label.Prefix(),
                "the labels have fractions, so this is a regression; for classes, pass --task "
                "classification");
    return true;
  }
  if (labels.size() > kMostNumberedClasses)
    label.Refuse(0, "the labels are ", labels.size(),
                 " different whole numbers; pass --task regression or --task classification, or "
                 "for survival --time-column and --event-column");
  if (labels.size() > 2)
    notices.Add("task", label.Prefix(), "the labels are read as ", labels.size(),
                " classes; for amounts, pass --task regression");
  return false;
}

void CheckCase(const Label& label) {
  std::map<std::string, const Bag*> first;
  for (const Bag& bag : label.data.bags) {
    const Bag& other = *first.emplace(Lower(label.Of(bag)), &bag).first->second;
    if (label.Of(other) == label.Of(bag)) continue;
    label.Refuse(bag.line, "the label ", Quoted(label.Of(bag)),
                 " differs only in letter case from ", Quoted(label.Of(other)), " on line ",
                 other.line, "; pass --label-case ignore or --label-case keep");
  }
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

Task ChooseTask(const Label& label, const TaskOptions& options, Notices& notices) {
  std::set<std::string> distinct;
  for (const Bag& bag : label.data.bags) distinct.insert(label.Of(bag));
  std::vector<std::string> labels(distinct.begin(), distinct.end());
  if (labels.size() < 2)
    label.Refuse(0, "every bag has the label ", Quoted(labels[0]),
                 "; check --label-column and --bag-column");
  const bool is_regression = options.kind.empty() ? AsksForRegression(label, labels, notices)
                                                  : options.kind == "regression";
  if (!options.positive.empty() &&
      (is_regression || labels.size() != 2 || !distinct.contains(options.positive)))
    label.Refuse(0, "--positive-class ", Quoted(options.positive),
                 " is not one of exactly two classes");
  if (is_regression) return {};

  if (labels.size() > kMostClasses)
    label.Refuse(0, "there are ", labels.size(), " classes, and at most ", kMostClasses,
                 " are allowed; check --label-column");
  if (!options.keep_case) CheckCase(label);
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
  if (labels.size() == 2) {
    if (options.positive.empty() ? SoundsNegative(Lower(labels[1]), Lower(labels[0]))
                                 : options.positive == labels[0])
      std::swap(labels[0], labels[1]);
    if (options.positive.empty() && labels[1] != "1")
      notices.Add("positive_class", label.Prefix(), "the positive class is ", Quoted(labels[1]),
                  "; --positive-class changes that");
  }
  return {labels};
}

std::vector<double> TargetsOf(const Label& label, const Task& task) {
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

std::vector<bool> EventsOf(const Label& label) {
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
                   "; write 1 where it was seen, and 0 where the time is censored");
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

Tasks ChooseTasks(const Dataset& data, const TaskOptions& options, Notices& notices) {
  if (options.kind == "survival") {
    const Label events{data, 1};
    if (std::ranges::count(EventsOf(events), true) == 0)
      events.Refuse(0, "every time is censored; check --event-column");
    return {{.is_survival = true}};
  }
  Tasks tasks;
  const size_t count = data.bags[0].labels.size();
  for (size_t position = 0; position < count; ++position) {
    const Label label{data, position};
    tasks.push_back(ChooseTask(label, options, notices));
    if (count == 1) break;
    tasks.back().name = TitleOf(data.schema.columns, label.column);
    if (std::ranges::count(tasks, tasks.back().name, &Task::name) > 1)
      label.Refuse(0, "the name is another label's too; rename one");
  }
  return tasks;
}

Problem::Problem(const Dataset& bags, Tasks asked) : data(bags), tasks(std::move(asked)) {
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

}  // namespace mil

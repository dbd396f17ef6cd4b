#include "mil/data/task.h"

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

bool AsksForRegression(const Dataset& data, const std::vector<std::string>& labels,
                       std::ostream& notes) {
  if (data.labels_are_classes) return false;
  const size_t numbers = std::ranges::count_if(labels, IsNumber);
  if (numbers < labels.size()) {
    if (numbers < 2 || 2 * numbers <= labels.size()) return false;
    const Bag& bag = *std::ranges::find_if_not(data.bags, IsNumber, &Bag::label);
    data.PlaceOf(bag).Refuse("the label ", Quoted(bag.label),
                             " is text among numbers; correct it, or pass --task classification");
  }
  if (std::ranges::any_of(
          labels, [](const std::string& label) { return IsNumber(label) && IsFraction(label); })) {
    notes << "the labels have fractions, so this is a regression; for classes, pass --task "
             "classification\n";
    return true;
  }
  if (labels.size() > kMostNumberedClasses)
    Place{data.path}.Refuse(
        "the labels are ", labels.size(),
        " different whole numbers; pass --task regression or --task classification");
  if (labels.size() > 2)
    notes << "the labels are read as " << labels.size()
          << " classes; for amounts, pass --task regression\n";
  return false;
}

void CheckCase(const Dataset& data) {
  std::map<std::string, const Bag*> first;
  for (const Bag& bag : data.bags) {
    const Bag& other = *first.emplace(Lower(bag.label), &bag).first->second;
    if (other.label == bag.label) continue;
    data.PlaceOf(bag).Refuse("the label ", Quoted(bag.label), " differs only in letter case from ",
                             Quoted(other.label), " on line ", other.line,
                             "; pass --label-case ignore or --label-case keep");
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

}  // namespace

Task ChooseTask(const Dataset& data, const TaskOptions& options, std::ostream& notes) {
  const Place place{data.path};
  std::set<std::string> distinct;
  for (const Bag& bag : data.bags) distinct.insert(bag.label);
  std::vector<std::string> labels(distinct.begin(), distinct.end());
  if (labels.size() < 2)
    place.Refuse("every bag has the label ", Quoted(labels[0]),
                 "; check --label-column and --bag-column");
  const bool is_regression =
      options.kind.empty() ? AsksForRegression(data, labels, notes) : options.kind == "regression";
  if (!options.positive.empty() &&
      (is_regression || labels.size() != 2 || !distinct.contains(options.positive)))
    place.Refuse("--positive-class ", Quoted(options.positive),
                 " is not one of exactly two classes");
  if (is_regression) return {};

  if (labels.size() > kMostClasses)
    place.Refuse("there are ", labels.size(), " classes, and at most ", kMostClasses,
                 " are allowed; check --label-column");
  if (!options.keep_case) CheckCase(data);
  for (const char* mark : {"None", "-", "."}) {
    if (labels.size() > 2 && distinct.contains(mark))
      notes << "the label " << Quoted(mark)
            << " is read as a class; if it means that the label is "
               "missing, remove those bags\n";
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
      notes << "the positive class is " << Quoted(labels[1]) << "; --positive-class changes that\n";
  }
  return {labels};
}

std::vector<double> TargetsOf(const Dataset& data, const Task& task) {
  std::map<std::string, double> positions;
  for (const std::string& name : task.classes) positions.emplace(name, positions.size());
  std::vector<double> targets;
  for (const Bag& bag : data.bags) {
    if (task.is_regression()) {
      targets.push_back(ParseNumber(bag.label).value_or(NAN));
      if (!std::isfinite(static_cast<float>(targets.back())))
        data.PlaceOf(bag).Refuse("the label ", Quoted(bag.label),
                                 " is not a finite Float32, which a regression needs");
    } else if (positions.contains(bag.label)) {
      targets.push_back(positions[bag.label]);
    } else {
      data.PlaceOf(bag).Refuse("the label ", Quoted(bag.label),
                               " is not among the model's classes, such as ",
                               Quoted(task.classes[0]), " and ", Quoted(task.classes[1]));
    }
  }
  return targets;
}

std::vector<int64_t> Problem::ClassSizes(const Indices& bags) const {
  if (task.is_regression()) return {};
  std::vector<int64_t> sizes(task.classes.size());
  for (const int64_t bag : bags) ++sizes[std::llround(targets[bag])];
  return sizes;
}

}  // namespace mil

// What the labels ask for: one of some classes, or a number.
#pragma once

#include <ostream>

#include "mil/data/dataset.h"

namespace mil {

struct TaskOptions {
  std::string kind;        ///< "classification", "regression", or empty to tell from the labels.
  std::string positive;    ///< Which of two classes is the positive one.
  bool keep_case = false;  ///< Whether labels that differ only in letter case are two classes.
};

struct Task {
  bool is_regression() const { return classes.empty(); }
  bool is_binary() const { return classes.size() == 2; }
  int64_t outputs() const { return is_regression() ? 1 : std::ssize(classes); }

  std::vector<std::string> classes;  ///< Of two, the second is the positive one.
};

Task ChooseTask(const Dataset& data, const TaskOptions& options, std::ostream& notes);

/// Each bag's number, or the position of its class.
std::vector<double> TargetsOf(const Dataset& data, const Task& task);

/// Bags with what is to be learnt of them.
struct Problem {
  Problem(const Dataset& bags, Task asked)
      : data(bags), task(std::move(asked)), targets(TargetsOf(data, task)) {}

  /// How many of `bags` are in each class.
  std::vector<int64_t> ClassSizes(const Indices& bags) const;

  const Dataset& data;
  Task task;
  std::vector<double> targets;
};

}  // namespace mil

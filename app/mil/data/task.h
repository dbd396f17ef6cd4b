// What the labels ask for: one of some classes, a number, or who survives longer.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// More whole numbers than this could as well be counts as classes.
inline constexpr size_t kMostNumberedClasses = 20;

struct TaskOptions {
  /// "classification", "regression", "survival", or empty to tell from the labels.
  std::string kind = {};
  std::string positive = {};  ///< Which of two classes is the positive one.
  bool keep_case = false;     ///< Whether labels that differ only in spelling are two classes.
};

/// What one label asks for.
struct Task {
  bool has_classes() const { return !classes.empty(); }
  bool is_binary() const { return classes.size() == 2; }
  bool is_regression() const { return !has_classes() && !is_survival; }
  int64_t outputs() const { return has_classes() ? std::ssize(classes) : 1; }

  std::vector<std::string> classes = {};  ///< Of two, the second is the positive one.
  bool is_survival = false;               ///< Such a task has two columns, and is the only one.
  std::string name = {};                  ///< Its column's, if there are several tasks.
};

using Tasks = std::vector<Task>;

/// How many outputs the tasks before `task` have.
int64_t FirstOutput(const Tasks& tasks, size_t task);

Tasks ChooseTasks(const Dataset& data, const TaskOptions& options, Notices& notices);

/// Bags with what is to be learnt of them.
struct Problem {
  Problem(const Dataset& bags, Tasks asked);

  /// How many of `bags` are in each class of a task.
  std::vector<int64_t> ClassSizes(size_t task, const Indices& bags) const;

  const Dataset& data;
  Tasks tasks;
  /// For each task, each bag's number or time, or the position of its class.
  std::vector<std::vector<double>> targets;
  std::vector<bool> events;  ///< For survival: whether a bag's time is not censored.
};

/// Says so if a class has under a third of an even share of the bags.
void NoteRareClass(const Problem& problem, Notices& notices);

}  // namespace mil

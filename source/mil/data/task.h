// What the labels ask for: one of some classes, a number, or who survives longer.
#pragma once

#include "sheaf/mil/data/cohort.h"

namespace sheaf::mil {

/// More whole numbers than this could as well be counts as classes.
inline constexpr size_t kMostNumberedClasses = 20;

struct TaskOptions {
  /// "classification", "regression", "survival", or empty to tell from the labels.
  std::string kind = {};
  std::string positive = {};  ///< Which of two classes is the positive one.
  bool keep_case = false;     ///< Whether labels that differ only in spelling are two classes.
};

using Tasks = std::vector<Task>;

/// How many outputs the tasks before `task` have.
int64_t FirstOutput(const Tasks& tasks, size_t task);

/// For the bags' label at `position`. Survival takes the next one too, for the events.
Task ChooseTask(const Cohort& data, size_t position, const TaskOptions& options, Notices& notices);

/// For all their labels.
Tasks ChooseTasks(const Cohort& data, const TaskOptions& options, Notices& notices);

/// Bags with what is to be learnt of them.
struct Problem {
  Problem(const Cohort& bags, Tasks asked);

  /// How many of `bags` are in each class of a task.
  std::vector<int64_t> ClassSizes(size_t task, const Indices& bags) const;

  const Cohort& data;
  Tasks tasks;
  /// For each task, each bag's number or time, or the position of its class.
  std::vector<std::vector<double>> targets;
  std::vector<bool> events;  ///< For survival: whether a bag's time is not censored.
};

/// Says so if a class has under a third of an even share of the bags.
void NoteRareClass(const Problem& problem, Notices& notices);

}  // namespace sheaf::mil

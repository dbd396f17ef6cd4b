// Where a Dataset's bags come from: the caller's memory, or files.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/data/split.h"
#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// What a job wants of the bags.
struct Purpose {
  bool needs_labels() const { return expected == nullptr || uses.scores; }
  /// A cross-validation uses given folds, and so does a job that only looks at the data.
  bool takes_folds() const { return uses.trains == uses.scores; }
  /// The ranks among which the bags are dealt. Each rank of a cross-validation needs them all.
  const Ranks& team() const { return uses.trains && uses.scores ? Alone() : ranks; }

  Uses uses = {};
  const Schema* expected = nullptr;  ///< That of a trained model,
  Tasks tasks = {};                  ///< and its tasks.
  bool allows_unseen = false;        ///< Whether most of a column's categories may be new to it.
  bool is_literal = false;           ///< As in Schema.
  bool locates = true;               ///< Whether the instances' coordinates are of use.
  bool draws = false;                ///< Whether they are needed, so that a table's are looked for.
  int64_t memory = 0;                ///< The bytes of files that may stay in the host's memory.
  const Ranks& ranks = Alone();      ///< All that share the job.
  /// Hears of each file that stays in memory, while others are still being read.
  std::function<void(const Source&)> on_kept = {};
};

/// Several jobs may use one at once.
class Origin {
 public:
  virtual ~Origin() = default;

  /// All the bags, with the features that the purpose calls for. Whatever is assumed or passed over
  /// is said in `notices`.
  virtual Cohort Read(const Purpose& purpose, Notices& notices) const = 0;

  /// What the labels ask for, of bags that it has read.
  virtual Tasks TasksOf(const Cohort& data, Notices& notices) const = 0;
};

}  // namespace sheaf::mil

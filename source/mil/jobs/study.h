// The job of a cross-validation.
#pragma once

#include "sheaf/mil/jobs/setup.h"
#include "sheaf/mil/score/findings.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {

/// Bags for a model to explain. In a cross-validation they are those of a fold.
struct Explained {
  const Pipeline* model;
  Indices bags;
  int64_t repeat = 0;
  std::optional<std::string> fold = {};
};

struct Study {
  /// What is kept beyond the predictions, as in ValidationOptions.
  struct Retention {
    bool traces = false;
    int64_t repeats = 0;
  };

  /// Runs it all.
  Study(const Dataset& bags, const TrainOptions& options, const FoldOptions& folds,
        const Retention& kept, const Job& job);

  /// Each fold's model that was kept, with the bags that it scored in the data's order.
  std::vector<Explained> FoldsToExplain() const;

  /// Only one rank need call it.
  Findings Assess() const;

  Setup setup;
  Validation validation;
  Bootstrap bootstrap;
  std::vector<Estimate> estimates;
  SkillSources skill_sources;
};

}  // namespace sheaf::mil

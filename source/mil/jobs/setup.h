// All that training needs, before any is done.
#pragma once

#include "sheaf/mil/jobs/job.h"
#include "sheaf/mil/model/recipe.h"

namespace sheaf::mil {

/// What `data`, which is of this `origin`, asks to be learnt.
Problem ProblemOf(const Cohort& data, const Origin& origin, bool balance, Notices& notices);

/// Reads the bags, and settles the tasks and the device.
struct Setup {
  /// It is for one model, or with `folds` for a cross-validation.
  Setup(const Dataset& bags, const TrainOptions& options, const std::optional<FoldOptions>& folds,
        const Job& job);
  Setup(const Setup&) = delete;
  Setup& operator=(const Setup&) = delete;

  Recipe recipe;
  Workplace workplace;
  Cohort data;
  Problem problem;

 private:
  Cohort Read(const Dataset& bags, const std::optional<FoldOptions>& folds, const Job& job);
};

}  // namespace sheaf::mil

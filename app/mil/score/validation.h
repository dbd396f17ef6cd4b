// Cross-validation: each fold is predicted by a model that was fitted on the others.
#pragma once

#include <ostream>

#include "mil/model/training.h"
#include "mil/score/metrics.h"

namespace mil {

struct ValidationOptions {
  int64_t folds = 10;
  int64_t repeats = 1;
  bool trace = false;  ///< Also keeps what a report shows. That changes no result.
};

struct FoldResult {
  int64_t repeat = 0;
  std::string name;
  Indices bags;  ///< Those held out.
  Outcomes outcomes;
  // With `trace`:
  std::vector<double> training_losses, held_out_losses;  ///< After each epoch.
  std::vector<InstanceScore> top_instances;  ///< Each bag's highest, in the first repeat.
};

/// The folds of each repeat in turn. On the CPU, those of small data are trained side by side.
std::vector<FoldResult> CrossValidate(const Problem& problem, const Recipe& recipe,
                                      const ValidationOptions& options, sheaf::Device device,
                                      std::ostream& notes);

struct Estimate {
  std::string name;
  double mean = 0;              ///< Over the repeats, each of which is measured on all its bags.
  double fold_deviation = 0;    ///< Among all the folds.
  double repeat_deviation = 0;  ///< Among the repeats.
};

std::vector<Estimate> Estimates(const Task& task, const std::vector<FoldResult>& folds);

/// The outcomes of several folds as one.
Outcomes Pooled(std::span<const FoldResult> folds);

}  // namespace mil

// Cross-validation: each fold is predicted by a model that was fitted on the others.
#pragma once

#include "sheaf/mil/score/estimates.h"
#include "sheaf/mil/score/trainings.h"

namespace sheaf::mil {

struct ValidationOptions {
  int64_t folds = 10;
  int64_t repeats = 1;
  // These change no result.
  bool traces = false;
  int64_t repeats_kept = 0;  ///< How many keep their models.
};

/// How a fold's model came about.
struct Fitting {
  std::string fold;
  const Variant* variant = nullptr;
  size_t inner_folds = 0;
  int epoch = 0;                                                   ///< The one that was kept.
  std::vector<double> training_losses = {}, held_out_losses = {};  ///< After each epoch, if traced.
  std::vector<Importance> important_fields = {};  ///< Among the scored bags, if it has reasons.
  std::optional<Pipeline> model = {};
};

/// All have the folds of each repeat in turn.
struct Validation {
  std::vector<Trial> trials;
  std::vector<Fitting> fittings;
  std::vector<Trial> baseline = {};  ///< Of the ridge model alone.
  /// Of a ridge model of the bags' own fields, if they have both those and instances or lists.
  std::vector<Trial> fields_alone = {};
};

/// Of several ranks, only the first gets all the models.
Validation CrossValidate(const Problem& problem, const Recipe& recipe,
                         const ValidationOptions& options, const Workplace& workplace,
                         Notices& notices);

}  // namespace sheaf::mil

#include "sheaf/mil/jobs/study.h"

#include <algorithm>

#include "sheaf/mil/model/reasons.h"

namespace sheaf::mil {

Study::Study(const Dataset& bags, const TrainOptions& options, const FoldOptions& folds,
             const Retention& kept, const Job& job)
    : setup(bags, options, folds, job),
      validation(CrossValidate(setup.problem, setup.recipe,
                               {folds.folds.value_or(ValidationOptions().folds), folds.repeats,
                                kept.traces, kept.repeats},
                               setup.workplace, job.notices)),
      bootstrap{folds.bootstrap, options.seed},
      estimates(Estimates(setup.problem, validation.trials, bootstrap, job.notices, job.ranks)) {
  const auto compare = [&](const std::vector<Trial>& simpler) {
    return Comparisons(setup.problem, validation.trials, simpler, bootstrap, job.notices,
                       job.ranks);
  };
  std::vector<std::vector<Importance>> fields;
  fields.reserve(validation.fittings.size());
  for (const Fitting& fitting : validation.fittings) fields.push_back(fitting.important_fields);
  skill_sources = {compare(validation.baseline), compare(validation.fields_alone),
                   MeanImportances(fields)};
}

Findings Study::Assess() const {
  Findings findings(setup.problem, validation.trials, bootstrap, estimates);
  findings.skill_sources = skill_sources;
  return findings;
}

std::vector<Explained> Study::FoldsToExplain() const {
  std::vector<Explained> folds;
  for (size_t f = 0; f < validation.trials.size() && validation.fittings[f].model; ++f) {
    const Fitting& fitting = validation.fittings[f];
    folds.push_back(
        {&*fitting.model, validation.trials[f].bags, validation.trials[f].repeat, fitting.fold});
    std::ranges::sort(folds.back().bags);
  }
  return folds;
}

}  // namespace sheaf::mil

#include "sheaf/mil/score/validation.h"

#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/model/reasons.h"
#include "sheaf/mil/score/fitter.h"
#include "sheaf/mil/score/threshold.h"
#include "sheaf/mil/score/tuning.h"
#include "sheaf/mil/score/uneven_folds.h"

namespace sheaf::mil {

Validation CrossValidate(const Problem& problem, const Recipe& recipe,
                         const ValidationOptions& options, const Workplace& workplace,
                         Notices& notices) {
  Generator generator(recipe.seed);
  Validation validation;
  std::vector<SeededFold> folds;
  for (int64_t repeat = 0; repeat < options.repeats; ++repeat) {
    for (Fold& fold : MakeFolds(problem, options.folds, generator)) {
      validation.trials.push_back({repeat, fold.scored, {}, fold.training});
      validation.fittings.push_back({fold.name});
      NoteFewPositives(recipe, problem, fold.training, notices);
      folds.push_back({std::move(fold), generator()});
    }
  }

  // Drawn folds are made to have the classes' shares of all the bags. What they miss those by is
  // opposite in the training and the scored bags, and would rank the latter worse than chance.
  const Cohort& data = problem.data;
  const Indices population =
      data.splits.empty() && !data.schema.columns.has(kFold) ? Count(data.size()) : Indices();

  validation.baseline = validation.trials;
  if (const std::vector<TreeLevel>& levels = data.schema.tree.levels;
      !levels.empty() && !levels[0].fields.empty() && (levels.size() > 1 || data.has_matrix()))
    validation.fields_alone = validation.trials;

  // About how many times as long as the rest tuning takes.
  const double tuning =
      !recipe.tunes ? 0
                    : (folds[0].fold.validation.empty() ? 9 : 3) / (recipe.calibrates ? 4.0 : 1);
  Progress progress(notices, "cross-validating", 1 + tuning);
  const std::vector<const Variant*> variants = ChooseVariants(
      problem, folds, recipe, workplace, [&](double share) { progress.Advance(share * tuning); });
  for (size_t i = 0; i < folds.size(); ++i) validation.fittings[i].variant = variants[i];
  const auto keeps_model = [&](size_t i) {
    return validation.trials[i].repeat < options.repeats_kept;
  };
  const auto fit = [&](size_t i, const Advance& advance) {
    const Fold& fold = folds[i].fold;
    Fitting& fitting = validation.fittings[i];
    Recipe own = variants[i]->Of(recipe);
    own.seed = folds[i].seed;
    Fitter fitter(problem, fold, own, workplace);
    while (fitter.is_in_inner_folds()) fitter.RunEpoch(advance);
    while (!fitter.done()) {
      fitting.training_losses.push_back(fitter.RunEpoch(advance));
      if (options.traces) fitting.held_out_losses.push_back(fitter.trainer().LossOn(fold.scored));
    }
    fitting.inner_folds = fitter.inner_folds();
    fitting.epoch = fitter.trainer().kept_epoch();
    const Baseline baseline = fitter.FitBaseline(population, true, advance);
    validation.baseline[i].predictions = baseline.Predict(problem, *workplace.team, fold.scored);
    if (!validation.fields_alone.empty())
      validation.fields_alone[i].predictions = fitter.FitBaseline(population, false, advance)
                                                   .Predict(problem, *workplace.team, fold.scored);
    const Pipeline model = fitter.Finish(population, &baseline);
    fitting.important_fields = ImportantFields(model, data, fold.scored, workplace);
    validation.trials[i].predictions =
        Predict(model, problem.data, fold.scored, workplace, {.batch_rows = recipe.limits.rows});
    validation.trials[i].SetThresholds(model.tasks);
    if (keeps_model(i)) fitting.model = model;
  };
  const auto carry = [&](size_t i, Parcel& parcel) {
    Fitting& fitting = validation.fittings[i];
    parcel(validation.trials[i].predictions, validation.trials[i].thresholds, fitting.inner_folds,
           fitting.epoch, fitting.training_losses, fitting.held_out_losses);
    parcel(validation.baseline[i].predictions);
    if (!validation.fields_alone.empty()) parcel(validation.fields_alone[i].predictions);
    size_t fields = fitting.important_fields.size();
    parcel(fields);
    fitting.important_fields.resize(fields);
    for (auto& [field, share] : fitting.important_fields) parcel(field, share);
    if (!keeps_model(i)) return;
    TensorFile file = parcel.is_packing() ? FileOf(*fitting.model) : TensorFile();
    parcel(file.tensors, file.metadata);
    if (!parcel.is_packing() && workplace.peers->is_first())
      fitting.model.emplace(ModelFrom(file)).network.MoveTo(workplace.device);
  };
  TrainEach(problem.data, recipe, workplace, folds.size(), fit, carry,
            [&](double share) { progress.Advance(share); });
  for (const Fitting& fitting : validation.fittings) {
    NoteChoice(*fitting.variant, recipe, problem.tasks, notices);
    NoteIfNoInnerFolds(recipe, problem.tasks, fitting.inner_folds, notices);
  }
  if (population.empty() && !recipe.balance)
    NoteUnevenFolds(problem, std::span(validation.trials).first(folds.size() / options.repeats),
                    notices);
  return validation;
}

}  // namespace sheaf::mil

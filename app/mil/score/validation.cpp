#include "mil/score/validation.h"

#include "mil/progress.h"
#include "mil/score/tuning.h"

namespace mil {

using namespace sheaf;

Validation CrossValidate(const Problem& problem, const Recipe& recipe,
                         const ValidationOptions& options, Device device, std::ostream& notes) {
  Generator generator(recipe.seed);
  Validation validation;
  std::vector<Fold> folds;
  std::vector<uint64_t> seeds;
  for (int64_t repeat = 0; repeat < options.repeats; ++repeat) {
    for (Fold& fold : MakeFolds(problem, options.folds, generator)) {
      validation.trials.push_back({repeat, fold.scored, {}});
      validation.fittings.push_back({fold.name});
      seeds.push_back(generator());
      folds.push_back(std::move(fold));
    }
  }

  // About how many trainings' time tuning takes.
  const double tuning = !recipe.tunes ? 0 : folds[0].validation.empty() ? 12 : 4;
  Progress progress(notes, "cross-validating", static_cast<double>(folds.size()) * (1 + tuning));
  TrainEach(problem.data, recipe, device, folds.size(), [&](size_t i) {
    const Fold& fold = folds[i];
    Fitting& fitting = validation.fittings[i];
    Recipe own = recipe;
    own.seed = seeds[i];
    fitting.variant = &ChooseVariant(problem, fold, own, device,
                                     [&](double share) { progress.Advance(share * tuning); });
    Trainer trainer = TrainerOf(problem, fold, fitting.variant->Of(own), device);
    while (!trainer.done()) {
      fitting.training_losses.push_back(
          trainer.RunEpoch([&](double share) { progress.Advance(share); }));
      if (options.traces) fitting.held_out_losses.push_back(trainer.LossOn(fold.scored));
    }
    fitting.epoch = trainer.kept_epoch();
    const Model model = trainer.Finish();
    validation.trials[i].predictions =
        Predict(model, problem.data, fold.scored, {.batch_rows = recipe.limits.rows});
    if (validation.trials[i].repeat < options.repeats_kept) fitting.model = model;
  });
  return validation;
}

}  // namespace mil

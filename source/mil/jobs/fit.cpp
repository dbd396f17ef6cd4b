#include "sheaf/mil/jobs/fit.h"

#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/model/reasons.h"
#include "sheaf/mil/score/threshold.h"
#include "sheaf/mil/score/tuning.h"

namespace sheaf::mil {
namespace {

const Variant& ChooseVariant(const Setup& setup, const Fold& fold, const Notices& notices) {
  if (!setup.recipe.tunes) return DefaultVariant(setup.recipe, setup.problem.tasks);
  Progress progress(notices, "tuning", 1);
  const SeededFold whole{fold, setup.recipe.seed};
  return *ChooseVariants(setup.problem, {&whole, 1}, setup.recipe, setup.workplace,
                         [&](double share) { progress.Advance(share); })[0];
}

}  // namespace

Fit::Fit(const Setup& setup, Notices& notices, const Variant* variant)
    : setup_(setup),
      notices_(notices),
      fold_(WholeFold(setup.problem)),
      variant_(variant != nullptr ? *variant : ChooseVariant(setup, fold_, notices)),
      recipe_(variant_.Of(setup.recipe)),
      fitter_(setup.problem, fold_, recipe_, setup.workplace) {
  NoteChoice(variant_, setup.recipe, setup.problem.tasks, notices);
  NoteIfNoInnerFolds(recipe_, setup.problem.tasks, fitter_.inner_folds(), notices);
  NoteFewPositives(recipe_, setup.problem, fold_.training, notices);
}

Pipeline Fit::Run(const std::function<void()>& before_epoch) {
  Progress progress(notices_, "training", 1 - fitter_.share_done());
  while (!fitter_.done()) {
    if (before_epoch) before_epoch();
    loss_ = fitter_.RunEpoch([&](double share) { progress.Advance(share); });
  }
  std::optional<Baseline> baseline;
  if (recipe_.parts != Parts::Network)
    baseline = fitter_.FitBaseline({}, true, [&](double share) { progress.Advance(share); });
  Pipeline model = fitter_.Finish({}, baseline ? &*baseline : nullptr);
  model.important_fields = ImportantFields(model, setup_.data, fold_.training, setup_.workplace);
  Indices used = fold_.training;
  if (recipe_.patience > 0 || recipe_.tunes)
    used.insert(used.end(), fold_.validation.begin(), fold_.validation.end());
  model.profile = ProfileOf(setup_.data, *setup_.workplace.team, used);
  return model;
}

}  // namespace sheaf::mil

#include "sheaf/mil/score/tuning.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sheaf/mil/score/estimates.h"

namespace sheaf::mil {

namespace {

constexpr int64_t kInnerFolds = 4;

/// The trials of so many folds are dealt out together. More would only hold more predictions.
constexpr size_t kFoldsAtOnce = 64;

/// For each bag, the sum over the tasks of Brier's score, of the squared error in deviations, or
/// its term of Cox's loss.
std::vector<double> Errors(const Problem& problem, const Trial& trial) {
  const int64_t count = std::ssize(trial.bags);
  std::vector<double> errors(count);
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    const auto [predictions, targets, events, thresholds] = OutcomesOf(problem, t, trial);
    if (task.is_survival) {
      for (int64_t i = 0; i < count; ++i) errors[i] = predictions[i][0];
      return nn::CoxLosses(FromVector(errors, {count}), FromVector(targets, {count}),
                           FromVector(events, {count}))
          .ToVector<double>();
    }
    const double unit = task.has_classes() || !(Deviation(targets) > 0) ? 1 : Deviation(targets);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t c = 0; c < task.outputs(); ++c) {
        const double wanted =
            task.has_classes() ? static_cast<double>(c == std::llround(targets[i])) : targets[i];
        errors[i] += std::pow((predictions[i][c] - wanted) / unit, 2);
      }
    }
  }
  return errors;
}

/// The default comes first.
std::vector<const Variant*> VariantsToTry(const Recipe& recipe, const Tasks& tasks) {
  std::vector<const Variant*> variants = {&DefaultVariant(recipe, tasks)};
  std::set<std::string> tried = {SettingsOf(variants[0]->Of(recipe), tasks)};
  for (const Variant& variant : Variants()) {
    // A sum over some of a bag's rows is not the bag's.
    const bool is_sound =
        !recipe.limits.draws_rows() || !variant.Of(recipe).architecture.Pools("sum");
    if (is_sound && tried.insert(SettingsOf(variant.Of(recipe), tasks)).second)
      variants.push_back(&variant);
  }
  return variants;
}

std::vector<Fold> InnerFolds(const Problem& problem, const SeededFold& outer) {
  const auto& [fold, seed] = outer;
  Generator generator(seed ^ 0x74756e65);
  if (!fold.validation.empty()) return {Fold{"", fold.training, {}, fold.validation}};
  std::vector<Fold> folds = DrawFolds(problem, fold.training, kInnerFolds, generator);
  if (folds[0].training.empty())
    Place{problem.data.path}.Refuse(Setting{"tune"},
                                    " needs two groups or bags to train on, or bags marked val");
  return folds;
}

/// Which variant's trials are best, of which each has `each`. Among few bags some variant always
/// wins by chance, so a gain on the first counts less its standard error.
size_t BestOf(const Problem& problem, std::span<const Trial> trials, size_t each) {
  const auto errors_of = [&](size_t v) {
    return Errors(problem, Pooled(trials.subspan(v * each, each)));
  };
  const std::vector<double> usual = errors_of(0);
  std::pair<double, size_t> best = {0, 0};
  for (size_t v = 1; v < trials.size() / each; ++v) {
    std::vector<double> gains = errors_of(v);
    std::ranges::transform(usual, gains, gains.begin(), std::minus());
    const double gain = Mean(gains) - Deviation(gains) / std::sqrt(gains.size());
    if (gain > best.first) best = {gain, v};
  }
  return best.second;
}

std::vector<const Variant*> Tune(const Problem& problem, std::span<const SeededFold> folds,
                                 const Recipe& recipe, const Workplace& workplace,
                                 const Advance& advance) {
  const std::vector<const Variant*> variants = VariantsToTry(recipe, problem.tasks);
  std::vector<std::vector<Fold>> inner(folds.size());
  std::vector<std::pair<Recipe, const Fold*>> plans;
  for (size_t f = 0; f < folds.size(); ++f) {
    inner[f] = InnerFolds(problem, folds[f]);
    for (const Variant* variant : variants) {
      Recipe tried = variant->Of(recipe);
      tried.seed = folds[f].seed;
      tried.patience = 0;
      tried.architecture.members = 1;
      for (const Fold& part : inner[f]) plans.emplace_back(tried, &part);
    }
  }
  std::vector<Trial> trials(plans.size());
  const auto train = [&](size_t i, const Advance& step) {
    const auto& [tried, part] = plans[i];
    const Pipeline model = Train(problem, part->training, tried, workplace, step);
    trials[i] = {
        0, part->scored,
        Predict(model, problem.data, part->scored, workplace, {.batch_rows = recipe.limits.rows})};
  };
  TrainEach(
      problem.data, recipe, workplace, trials.size(), train,
      [&](size_t i, Parcel& parcel) { parcel(trials[i].bags, trials[i].predictions); }, advance);
  std::vector<const Variant*> chosen;
  std::span<const Trial> rest = trials;
  for (const std::vector<Fold>& parts : inner) {
    chosen.push_back(
        variants[BestOf(problem, rest.first(variants.size() * parts.size()), parts.size())]);
    rest = rest.subspan(variants.size() * parts.size());
  }
  return chosen;
}

}  // namespace

std::vector<const Variant*> ChooseVariants(const Problem& problem,
                                           std::span<const SeededFold> folds, const Recipe& recipe,
                                           const Workplace& workplace, const Advance& advance) {
  std::vector<const Variant*> chosen(folds.size(), &DefaultVariant(recipe, problem.tasks));
  for (size_t first = 0; recipe.tunes && first < folds.size(); first += kFoldsAtOnce) {
    const auto some = folds.subspan(first, std::min(kFoldsAtOnce, folds.size() - first));
    const double part = static_cast<double>(some.size()) / static_cast<double>(folds.size());
    std::ranges::copy(
        Tune(problem, some, recipe, workplace, [&](double share) { advance(share * part); }),
        &chosen[first]);
  }
  return chosen;
}

void NoteChoice(const Variant& variant, const Recipe& recipe, const Tasks& tasks,
                Notices& notices) {
  if (recipe.tunes)
    notices.Add("tuning", Setting{"tune"}, " chose the recipe ", variant.name, ": ",
                SettingsOf(variant.Of(recipe), tasks));
}

}  // namespace sheaf::mil

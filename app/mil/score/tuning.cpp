#include "mil/score/tuning.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "mil/score/estimates.h"
#include "mil/threads.h"

namespace mil {

using namespace sheaf;

namespace {

constexpr int64_t kInnerFolds = 4;

/// Each training in flight holds a batch, so those with bags of more values than this take turns.
constexpr int64_t kSmallBag = 1 << 23;

/// For each bag, the sum over the tasks of Brier's score, of the squared error in deviations, or
/// its term of Cox's loss.
std::vector<double> Errors(const Problem& problem, const Trial& trial) {
  const int64_t count = std::ssize(trial.bags);
  std::vector<double> errors(count);
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    const auto [predictions, targets, events] =
        OutcomesOf(problem, t, trial.bags, trial.predictions);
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

}  // namespace

void TrainEach(const Dataset& data, const Recipe& recipe, Device device, size_t count,
               const std::function<void(size_t)>& train) {
  const Architecture& architecture = recipe.architecture;
  const int64_t largest = std::ranges::max_element(data.bags, {}, &Bag::size)->size;
  if (!device.is_cuda() && count > 1 && ThreadCount() > 1 &&
      largest * (data.width() + architecture.hidden[0] * architecture.members) <= kSmallBag)
    return SideBySide(count, train);
  for (size_t i = 0; i < count; ++i) train(i);
}

const Variant& ChooseVariant(const Problem& problem, const Fold& fold, const Recipe& recipe,
                             Device device, const Advance& advance) {
  std::vector<const Variant*> variants = {&DefaultVariant(recipe, problem.tasks)};
  if (!recipe.tunes) return *variants[0];
  std::set<std::string> tried = {SettingsOf(variants[0]->Of(recipe))};
  for (const Variant& variant : Variants()) {
    // A sum over some of a bag's rows is not the bag's.
    const bool is_sound = recipe.limits.sample == BatchLimits().sample ||
                          !variant.Of(recipe).architecture.Pools("sum");
    if (is_sound && tried.insert(SettingsOf(variant.Of(recipe))).second)
      variants.push_back(&variant);
  }
  Generator generator(recipe.seed ^ 0x74756e65);
  const std::vector<Fold> folds = fold.validation.empty()
                                      ? DrawFolds(problem, fold.training, kInnerFolds, generator)
                                      : std::vector<Fold>{{"", fold.training, {}, fold.validation}};
  if (folds[0].training.empty())
    Place{problem.data.path}.Refuse(
        "--tune needs two groups or bags to train on, or bags marked val");
  std::vector<Trial> trials(variants.size() * folds.size());
  TrainEach(problem.data, recipe, device, trials.size(), [&](size_t i) {
    Recipe inner = variants[i / folds.size()]->Of(recipe);
    inner.patience = 0;
    inner.architecture.members = 1;
    const Fold& part = folds[i % folds.size()];
    const Model model = Train(problem, part.training, inner, device, [&](double share) {
      if (advance) advance(share / static_cast<double>(trials.size()));
    });
    trials[i] = {0, part.scored,
                 Predict(model, problem.data, part.scored, {.batch_rows = recipe.limits.rows})};
  });

  // Among few bags some variant always wins by chance, so a gain counts less its standard error.
  const auto errors_of = [&](size_t v) {
    return Errors(problem, Pooled(std::span(trials).subspan(v * folds.size(), folds.size())));
  };
  const std::vector<double> usual = errors_of(0);
  std::pair<double, size_t> best = {0, 0};
  for (size_t v = 1; v < variants.size(); ++v) {
    std::vector<double> gains = errors_of(v);
    std::ranges::transform(usual, gains, gains.begin(), std::minus());
    const double gain = Mean(gains) - Deviation(gains) / std::sqrt(gains.size());
    if (gain > best.first) best = {gain, v};
  }
  return *variants[best.second];
}

Trainer TrainerOf(const Problem& problem, Fold fold, const Recipe& recipe, Device device) {
  if (recipe.patience > 0) DrawValidation(problem, recipe.seed, fold);
  return {problem, std::move(fold.training), std::move(fold.validation), recipe, device};
}

}  // namespace mil

#include "sheaf/mil/score/uneven_folds.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {
namespace {

double ToHundredths(double share) { return std::round(100 * share) / 100; }

double AucOf(const Task& task, Outcomes outcomes) {
  const std::vector<Metric> metrics = Scorer(task, std::move(outcomes)).Measure();
  return std::ranges::find(metrics, "auc", &Metric::name)->value;
}

/// The pooled AUC of models that know only the classes' shares of their training bags.
double AucOfShares(const Problem& problem, size_t task, std::span<const Trial> folds) {
  Outcomes outcomes;
  for (const Trial& fold : folds) {
    Prediction shares;
    for (const int64_t size : problem.ClassSizes(task, fold.training))
      shares.push_back(static_cast<double>(size) / static_cast<double>(fold.training.size()));
    outcomes.predictions.insert(outcomes.predictions.end(), fold.bags.size(), shares);
    for (const int64_t bag : fold.bags) outcomes.targets.push_back(problem.targets[task][bag]);
  }
  return AucOf(problem.tasks[task], std::move(outcomes));
}

/// Each fold weighs as its pairs of bags of different classes. It is NaN if there are none.
double AucWithinFolds(const Problem& problem, size_t task, std::span<const Trial> folds) {
  double sum = 0, all_pairs = 0;
  for (const Trial& fold : folds) {
    double pairs = 0;
    for (const int64_t size : problem.ClassSizes(task, fold.bags))
      pairs += static_cast<double>(size * (std::ssize(fold.bags) - size));
    if (pairs > 0) sum += pairs * AucOf(problem.tasks[task], OutcomesOf(problem, task, fold));
    all_pairs += pairs;
  }
  return all_pairs > 0 ? sum / all_pairs : NAN;
}

}  // namespace

void NoteUnevenFolds(const Problem& problem, std::span<const Trial> folds, Notices& notices) {
  constexpr double kUneven = 0.45, kLeastLoss = 0.01;
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    if (!task.has_classes()) continue;
    const double of_shares = AucOfShares(problem, t, folds),
                 within = AucWithinFolds(problem, t, folds),
                 pooled = AucOf(task, OutcomesOf(problem, t, Pooled(folds)));
    if (!(of_shares < kUneven) || within < pooled + kLeastLoss) continue;
    notices.Warn("uneven_folds", "the given folds differ in their shares of the classes",
                 task.name.empty() ? "" : " of " + Quoted(task.name),
                 ", which lowers the pooled AUC; models that learnt only those shares would score ",
                 ToHundredths(of_shares), ". ",
                 std::isnan(within)
                     ? Text("With ", Setting{"balance"}, " all start from even shares")
                     : Text("Among bags of the same fold the AUC is ", ToHundredths(within)));
  }
}

}  // namespace sheaf::mil

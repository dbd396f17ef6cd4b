#include "sheaf/mil/score/threshold.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {
namespace {

/// A new score lies below the k-th lowest of n others with a chance of k / (n + 1). This is the
/// largest k for which that leaves the `sensitivity`.
int64_t RankFor(double sensitivity, int64_t positives) {
  constexpr double kRounding = 1e-9;
  const double rank = (1 - sensitivity) * static_cast<double>(positives + 1) + kRounding;
  return std::min(static_cast<int64_t>(rank), positives);
}

}  // namespace

double ThresholdFor(double sensitivity, const Problem& problem, size_t task,
                    std::span<const HeldOut> parts, const Calibration& calibration) {
  const Tasks& tasks = problem.tasks;
  const int64_t first = FirstOutput(tasks, task), outputs = FirstOutput(tasks, tasks.size());
  std::vector<double> odds;
  for (const HeldOut& part : parts) {
    for (size_t i = 0; i < part.bags.size(); ++i) {
      const double* said = &part.predictions[i * outputs + first];
      if (problem.targets[task][part.bags[i]] == 1) odds.push_back(said[1] / said[0]);
    }
  }
  if (odds.empty())
    Place{problem.data.path}.Refuse(
        Setting{"threshold"}, " cannot be chosen, as no bag of the class ",
        Quoted(tasks[task].classes[1]), " can be held out of a model's training bags");
  std::ranges::sort(odds);
  const int64_t rank = std::max<int64_t>(RankFor(sensitivity, std::ssize(odds)), 1);
  const double logit = calibration.scales[task] * std::log(odds[rank - 1]) +
                       calibration.shifts[first + 1] - calibration.shifts[first];
  // Bags that tie with this one must be found, however their probability was rounded.
  constexpr double kMargin = 1 - 1e-12;
  return kMargin / (1 + std::exp(-logit));
}

void NoteFewPositives(const Recipe& recipe, const Problem& problem, const Indices& training,
                      Notices& notices) {
  if (!recipe.sensitivity) return;
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    if (!task.is_binary() || RankFor(*recipe.sensitivity, problem.ClassSizes(t, training)[1]) > 0)
      continue;
    notices.Warn("few_positives", "a model has too few training bags of the class ",
                 Quoted(task.classes[1]), task.name.empty() ? "" : " of " + Quoted(task.name),
                 " to choose a threshold for a sensitivity of ", *recipe.sensitivity,
                 "; its threshold finds them all, but will find a smaller fraction of new ones");
  }
}

}  // namespace sheaf::mil

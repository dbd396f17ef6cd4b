#include "sheaf/mil/report/curves.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/report/chart.h"

namespace sheaf::mil {
namespace {

std::string ClassCurves(const Problem& problem, const Trial& all) {
  std::vector<Series> rocs = {{"chance", {{0, 0}, {1, 1}}, Series::Style::Guide}};
  std::vector<Series> precisions = {{"", {{0, 0}, {0, 1}}, Series::Style::Guide}};
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    const Scorer scorer(task, OutcomesOf(problem, t, all.bags, all.predictions));
    for (int64_t c = task.is_binary() ? 1 : 0;
         c < std::ssize(task.classes) && std::ssize(rocs) <= kMostShown; ++c) {
      const std::vector<Calls> curve = scorer.Curve(c);
      const auto [negatives, positives] = curve.back();
      if (negatives == 0 || positives == 0) continue;
      const std::string name = task.name.empty()  ? task.classes[c] + " against the rest"
                               : task.is_binary() ? task.name
                                                  : task.name + ": " + task.classes[c];
      Series &roc = rocs.emplace_back(Series{name}), &steps = precisions.emplace_back(Series{name});
      double recall = 0;
      for (const auto& [wrong, right] : curve) {
        roc.points.emplace_back(wrong / negatives, right / positives);
        if (wrong + right == 0) continue;
        steps.points.emplace_back(recall, right / (wrong + right));
        steps.points.emplace_back(recall = right / positives, right / (wrong + right));
      }
    }
  }
  return Chart("ROC curve", "False positive rate", "True positive rate", rocs) +
         Chart("Precision and recall", "Recall", "Precision", precisions);
}

std::string Scatter(const Task& task, const Outcomes& outcomes) {
  const auto [low, high] = std::ranges::minmax(outcomes.targets);
  Series bags{"", {}, Series::Style::Dots};
  for (size_t i = 0; i < outcomes.targets.size(); ++i)
    bags.points.emplace_back(outcomes.targets[i], outcomes.predictions[i][0]);
  return Chart("Predictions", task.name.empty() ? "Label" : task.name, "Held-out prediction",
               {{"exact", {{low, low}, {high, high}}, Series::Style::Guide}, bags});
}

/// Each bag once, by the first risk that it got.
std::string SurvivalCurves(const Problem& problem, const Trial& all) {
  const Outcomes outcomes = OutcomesOf(problem, 0, all.bags, all.predictions);
  std::array<Indices, 2> halves;
  std::vector<bool> is_placed(problem.data.size());
  for (int64_t i = 0; i < outcomes.size(); ++i) {
    if (!is_placed[all.bags[i]]) halves[outcomes.predictions[i][0] > 0 ? 1 : 0].push_back(i);
    is_placed[all.bags[i]] = true;
  }
  std::vector<Series> curves = {{"", {{0, 0}, {0, 1}}, Series::Style::Guide}};
  for (const int half : {0, 1}) {
    Series& steps =
        curves.emplace_back(Series{Text(half == 0 ? "risk up to" : "risk above",
                                        " the training median: ", halves[half].size(), " bags")});
    for (const auto& [time, share] : KaplanMeier(outcomes, halves[half])) {
      if (!steps.points.empty())
        steps.points.emplace_back(time, double{steps.points.back().second});
      steps.points.emplace_back(time, share);
    }
  }
  return Chart("Kaplan-Meier curves", "Time", "Share without the event", curves);
}

}  // namespace

std::string LearningCurves(const std::vector<Fitting>& fittings) {
  std::vector<Series> curves = {{"training, with dropout"},
                                {"held out; shown only, it chose nothing"}};
  for (size_t epoch = 0;; ++epoch) {
    std::vector<double> training, held_out;
    for (const Fitting& fitting : fittings) {
      if (epoch >= fitting.training_losses.size()) continue;
      training.push_back(fitting.training_losses[epoch]);
      held_out.push_back(fitting.held_out_losses[epoch]);
    }
    if (training.empty())
      return Chart("Learning curves", "Epoch", "Loss, mean of the folds", curves);
    curves[0].points.emplace_back(epoch + 1, Mean(training));
    if (std::isfinite(Mean(held_out))) curves[1].points.emplace_back(epoch + 1, Mean(held_out));
  }
}

std::string OutcomeCharts(const Problem& problem, const Validation& validation) {
  const Tasks& tasks = problem.tasks;
  const Trial all = Pooled(validation.trials);
  if (tasks[0].is_survival) return SurvivalCurves(problem, all);
  std::string charts =
      std::ranges::any_of(tasks, &Task::has_classes) ? ClassCurves(problem, all) : "";
  for (int64_t t = 0; t < std::min(std::ssize(tasks), kMostShown); ++t) {
    if (tasks[t].is_regression())
      charts += Scatter(tasks[t], OutcomesOf(problem, t, all.bags, all.predictions));
  }
  return charts;
}

}  // namespace sheaf::mil

#include "sheaf/mil/report/curves.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/report/chart.h"

namespace sheaf::mil {
namespace {

/// More bands, or more bars, would hide each other.
constexpr size_t kMostBands = 4;

struct ShownClass {
  size_t task;
  int64_t positive;
  std::string name;
};

/// Those that have both bags of their own and others.
std::vector<ShownClass> ClassesToShow(const Problem& problem, const Trial& all) {
  std::vector<ShownClass> shown;
  for (size_t t = 0; t < problem.tasks.size(); ++t) {
    const Task& task = problem.tasks[t];
    if (!task.has_classes()) continue;
    const Indices sizes = problem.ClassSizes(t, all.bags);
    for (int64_t c = task.is_binary() ? 1 : 0; c < std::ssize(task.classes); ++c) {
      if (sizes[c] == 0 || sizes[c] == std::ssize(all.bags) || std::ssize(shown) == kMostShown)
        continue;
      shown.push_back({t, c,
                       task.name.empty()  ? task.classes[c] + " against the rest"
                       : task.is_binary() ? task.name
                                          : task.name + ": " + task.classes[c]});
    }
  }
  return shown;
}

/// Where the calls of a threshold lie among the ROC curve's axes.
BandedPoint OperatingPoint(const Outcomes& outcomes) {
  const std::vector<Indices> counts = Confusion(2, outcomes);
  const auto called_positive = [](const Indices& row) {
    return static_cast<double>(row[1]) / static_cast<double>(row[0] + row[1]);
  };
  return {called_positive(counts[0]), called_positive(counts[1])};
}

std::string ClassCurves(const Findings& findings, const Trial& all) {
  const Problem& problem = findings.problem;
  const std::vector<ShownClass> shown = ClassesToShow(problem, all);
  if (shown.empty()) return "";
  const Resampler resampler(problem.data, findings.trials,
                            shown.size() <= kMostBands ? findings.bootstrap : Bootstrap{0});
  std::vector<Series> rocs = {{"chance", {{0, 0}, {1, 1}}, Series::Style::Guide}};
  std::vector<Series> precisions = {{"", {{0, 0}, {0, 1}}, Series::Style::Guide}};
  std::vector<Series> bins = {{"calibrated", {{0, 0}, {1, 1}}, Series::Style::Guide}};
  for (const auto& [task, positive, name] : shown) {
    const OneClass one(problem, task, positive, all, resampler);
    const std::vector<Calls> curve = one.Curve();
    const auto [negatives, positives] = curve.back();
    Series &roc = rocs.emplace_back(Series{.name = name, .band = one.RocBand()}),
           &steps = precisions.emplace_back(Series{name});
    if (all.ThresholdOf(0, task)) roc.marks = {OperatingPoint(OutcomesOf(problem, task, all))};
    double recall = 0;
    for (const auto& [wrong, right] : curve) {
      roc.points.push_back({wrong / negatives, right / positives});
      if (wrong + right == 0) continue;
      steps.points.push_back({recall, right / (wrong + right)});
      recall = right / positives;
      steps.points.push_back({recall, right / (wrong + right)});
    }
    bins.push_back({Text(name, "; Brier score ", Figure(one.Brier())), one.Reliability(),
                    Series::Style::Bars});
  }
  const bool has_bands = !rocs[1].band.empty();
  return Chart("ROC curve", "False positive rate", "True positive rate", rocs,
               Text(has_bands ? "The band is a 95% interval at each false positive rate. " : "",
                    all.thresholds.empty() ? "" : "The cross marks the threshold.")) +
         Chart("Precision and recall", "Recall", "Precision", precisions) +
         Chart("Calibration", "Mean predicted probability", "Observed fraction", bins,
               Text("Each point stands for an equal number of predictions",
                    has_bands ? ", and has a 95% interval." : "."));
}

std::string Scatter(const Task& task, const Outcomes& outcomes) {
  const auto [low, high] = std::ranges::minmax(outcomes.targets);
  Series bags{"", {}, Series::Style::Dots};
  for (size_t i = 0; i < outcomes.targets.size(); ++i)
    bags.points.push_back({outcomes.targets[i], outcomes.predictions[i][0]});
  return Chart("Predictions", task.name.empty() ? "Label" : task.name, "Held-out prediction",
               {{"exact", {{low, low}, {high, high}}, Series::Style::Guide}, bags});
}

Series SurvivalCurve(const char* name, const Times& times, const char* unit) {
  const std::vector<BandedPoint> curve = KaplanMeier(times);
  Series series{Text(name, " the training median: ", times.size(), ' ', unit, ", ",
                     std::ranges::count(times, true, &Times::value_type::second), " events"),
                curve, Series::Style::Steps, curve};
  std::set<double> censored;
  for (const auto& [time, is_event] : times) {
    if (!is_event) censored.insert(time);
  }
  for (const BandedPoint& point : std::span(curve).subspan(1)) {
    if (censored.contains(point.x)) series.marks.push_back(point);
  }
  series.at_risk = [&times](double from) {
    return std::ranges::count_if(times, [&](const auto& time) { return time.first >= from; });
  };
  return series;
}

std::string SurvivalCurves(const Findings& findings, const RiskGroups& risks) {
  const char* const unit = findings.groups ? "groups" : "bags";
  const std::string note =
      Text(std::isnan(risks.hazard_ratio)
               ? "The hazard ratio has no finite estimate"
               : Text("Hazard ratio ", Figure(risks.hazard_ratio), " (95% interval ",
                      Interval(risks.low, risks.high), ')'),
           std::isnan(risks.p) ? "" : "; log-rank test, p = " + Figure(risks.p), ". ",
           ReuseOf(findings.problem.data, findings.trials) > 0
               ? "These are of the first repeat, and allow for the variance of training. "
               : "",
           "Crosses are censored times, and the bands are Greenwood's 95% intervals.");
  return Chart("Kaplan-Meier curves", "Time", "Fraction without the event",
               {{"", {{0, 0}, {0, 1}}, Series::Style::Guide},
                SurvivalCurve("risk up to", risks.halves[0], unit),
                SurvivalCurve("risk above", risks.halves[1], unit)},
               note);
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
    const auto done = static_cast<double>(epoch + 1);
    curves[0].points.push_back({done, Mean(training)});
    if (std::isfinite(Mean(held_out))) curves[1].points.push_back({done, Mean(held_out)});
  }
}

std::string OutcomeCharts(const Findings& findings) {
  if (findings.risks) return SurvivalCurves(findings, *findings.risks);
  const Problem& problem = findings.problem;
  const Tasks& tasks = problem.tasks;
  const Trial all = Pooled(findings.trials);
  std::string charts = ClassCurves(findings, all);
  for (int64_t t = 0; t < std::min(std::ssize(tasks), kMostShown); ++t) {
    if (tasks[t].is_regression()) charts += Scatter(tasks[t], OutcomesOf(problem, t, all));
  }
  return charts;
}

}  // namespace sheaf::mil

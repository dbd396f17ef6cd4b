#include "mil/cli/report.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iomanip>

#include "mil/cli/chart.h"
#include "mil/data/numbers.h"

namespace mil {
namespace {

constexpr size_t kTopInstances = 25;
constexpr int64_t kMostClassesShown = 30;

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem }
section { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .9rem; border-bottom: 1px solid #dde2e8; text-align: right }
tr > :first-child { text-align: left }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: 0 2rem }
figure { margin: 0 } figcaption span { margin-right: 1rem }
figcaption i { display: inline-block; width: 1rem; height: 3px; margin: 0 .4rem .25rem 0 }
svg text { font-size: 12px; fill: #4a5563 } path { fill: none; stroke-linecap: round; stroke-linejoin: round }
.grid { stroke: #e6eaef } .line { stroke-width: 2 } .guide { stroke-dasharray: 4 4 } .dots { stroke-width: 6; opacity: .5 }
.warning { background: #fff4d6; padding: .5rem .9rem }
</style>
)";

std::string Figure(double value) {
  return std::isnan(value)
             ? "n/a"
             : Text(std::setprecision(3), std::setiosflags(std::ios::showpoint), value);
}

using Cells = std::vector<std::string>;

/// The first row is the header.
std::string Section(const std::string& title, const std::string& note,
                    const std::vector<Cells>& rows) {
  std::string html = Text("<section><h2>", Html(title), "</h2><p>", Html(note), "</p><table>\n");
  for (const Cells& row : rows) {
    const char* tag = &row == rows.data() ? "th" : "td";
    html += "<tr>";
    for (const std::string& cell : row) html += Text('<', tag, '>', Html(cell), "</", tag, '>');
    html += "</tr>\n";
  }
  return html + "</table></section>\n";
}

std::string Scores(const Task& task, const std::vector<FoldResult>& folds) {
  std::vector<Cells> rows = {{"Metric", "Mean", "Deviation among folds", "Among repeats"}};
  for (const Estimate& estimate : Estimates(task, folds))
    rows.push_back({estimate.name, Figure(estimate.mean), Figure(estimate.fold_deviation),
                    Figure(estimate.repeat_deviation)});
  return Section("Scores", "Each bag was predicted by a model that had not seen it.", rows);
}

std::string LearningCurves(const std::vector<FoldResult>& folds) {
  std::vector<Series> curves = {{"training, with dropout"},
                                {"held out; shown only, it chose nothing"}};
  for (size_t epoch = 0; epoch < folds[0].training_losses.size(); ++epoch) {
    std::vector<double> training, held_out;
    for (const FoldResult& fold : folds) {
      training.push_back(fold.training_losses[epoch]);
      held_out.push_back(fold.held_out_losses[epoch]);
    }
    curves[0].points.emplace_back(epoch + 1, Mean(training));
    if (std::isfinite(Mean(held_out))) curves[1].points.emplace_back(epoch + 1, Mean(held_out));
  }
  return Chart("Learning curves", "Epoch", "Loss, mean of the folds", curves);
}

std::string RocCurves(const Task& task, const Outcomes& outcomes) {
  std::vector<Series> curves = {{"chance", {{0, 0}, {1, 1}}, Series::Style::Guide}};
  for (int64_t c = task.is_binary() ? 1 : 0; c < std::min(task.outputs(), kMostClassesShown); ++c) {
    curves.push_back({task.classes[c] + " against the rest"});
    for (const RocPoint& point : Roc(outcomes, c))
      curves.back().points.emplace_back(point.false_positives, point.true_positives);
  }
  return Chart("ROC curve", "False positive rate", "True positive rate", curves);
}

std::string Scatter(const Outcomes& outcomes) {
  const auto [low, high] = std::ranges::minmax(outcomes.targets);
  Series bags{"", {}, Series::Style::Dots};
  for (size_t i = 0; i < outcomes.targets.size(); ++i)
    bags.points.emplace_back(outcomes.targets[i], outcomes.predictions[i][0]);
  return Chart("Predictions", "Label", "Held-out prediction",
               {{"exact", {{low, low}, {high, high}}, Series::Style::Guide}, bags});
}

std::string ConfusionMatrix(const Task& task, const Outcomes& outcomes) {
  const int64_t shown = std::min(task.outputs(), kMostClassesShown);
  const std::vector<Indices> counts = Confusion(shown, outcomes);
  std::vector<Cells> rows = {{"Label"}};
  for (int64_t truth = 0; truth < shown; ++truth) {
    rows[0].push_back("Predicted " + task.classes[truth]);
    rows.push_back({task.classes[truth]});
    for (int64_t guess = 0; guess < shown; ++guess)
      rows.back().push_back(Text(counts[truth][guess]));
  }
  return Section("Confusion matrix",
                 Text("Bags, summed over the repeats",
                      shown < task.outputs() ? Text(", for the first ", shown, " classes.") : "."),
                 rows);
}

std::string TopInstances(const Problem& problem, const std::vector<FoldResult>& folds) {
  const Dataset& data = problem.data;
  const bool has_classes = !problem.task.is_regression();
  std::vector<InstanceScore> top;
  for (const FoldResult& fold : folds)
    top.insert(top.end(), fold.top_instances.begin(), fold.top_instances.end());
  Indices order = Count(std::ssize(top));
  SortBy(order, [&](int64_t a, int64_t b) { return top[a].score > top[b].score; });
  order.resize(std::min(order.size(), kTopInstances));
  std::vector<Cells> rows = {{"Bag", "Label", "Instance", "Score"}};
  if (has_classes) rows[0].emplace_back("For class");
  for (const int64_t i : order) {
    const InstanceScore& instance = top[i];
    std::string name = data.names.empty() ? "" : data.names[instance.table_row];
    if (name.empty()) name = Text("row ", instance.row);
    for (const double& coordinate : instance.coords)
      name += (&coordinate == instance.coords.data() ? " at " : ", ") + Spell(coordinate);
    rows.push_back({data.bags[instance.bag].name, data.bags[instance.bag].label, name,
                    Figure(instance.score)});
    if (has_classes) rows.back().push_back(problem.task.classes[instance.about]);
  }
  return Section(
      "Top instances",
      Text("Each held-out bag's highest, in the first repeat. A score is the model's ",
           has_classes ? "log-odds" : "value", " when the poolings see only that instance."),
      rows);
}

}  // namespace

void WriteReport(std::ostream& out, const Problem& problem, const Recipe& recipe,
                 const std::vector<FoldResult>& folds, const std::vector<std::string>& warnings) {
  const Dataset& data = problem.data;
  const Task& task = problem.task;
  const Outcomes outcomes = Pooled(folds);
  const int64_t repeats = folds.back().repeat + 1;
  const std::string title =
      Html("Cross-validation of " + std::filesystem::path(data.path).filename().string());
  out << kHead << "<title>" << title << "</title>\n<h1>" << title << "</h1>\n<p>" << data.size()
      << " bags of " << data.instances() << " instances with " << data.width() << " features; "
      << repeats << " &times; " << std::ssize(folds) / repeats << " folds, " << recipe.epochs
      << " epochs, seed " << recipe.seed << ", pooling by";
  for (const std::string& pool : recipe.architecture.pools)
    out << (&pool == recipe.architecture.pools.data() ? " " : ", ") << pool;
  out << ".</p>\n";
  for (const std::string& warning : warnings)
    out << "<p class='warning'>Warning: " << Html(warning) << "</p>\n";
  out << Scores(task, folds) << "<div class='charts'>" << LearningCurves(folds)
      << (task.is_regression() ? Scatter(outcomes) : RocCurves(task, outcomes)) << "</div>\n"
      << (task.is_regression() ? "" : ConfusionMatrix(task, outcomes))
      << TopInstances(problem, folds) << "</html>\n";
}

}  // namespace mil

#include "sheaf/mil/report/tables.h"

#include <algorithm>

#include "sheaf/mil/report/chart.h"
#include "sheaf/mil/report/curves.h"

namespace sheaf::mil {
namespace {

std::string OverallScores(const Findings& findings) {
  const Cohort& data = findings.problem.data;
  const bool has_folds = findings.trials.size() > 1;
  std::vector<Cells> overall = {{"Metric", has_folds ? "Mean" : "Score", "95% interval"}};
  if (has_folds) overall[0].insert(overall[0].end(), {"SD among folds", "SD among repeats"});
  std::vector<Cells> by_task = {{"Label", "Metric", "Mean", "95% interval"}};
  for (const Estimate& estimate : findings.estimates) {
    const std::string interval = Interval(estimate.low, estimate.high);
    if (estimate.task.empty()) {
      overall.push_back({estimate.name, Figure(estimate.mean), interval,
                         Figure(estimate.fold_deviation), Figure(estimate.repeat_deviation)});
      overall.back().resize(overall[0].size());
    } else if (estimate.name == "auc" || estimate.name == "r2") {
      by_task.push_back({estimate.task, estimate.name, Figure(estimate.mean), interval});
    }
  }
  const bool has_groups = std::ssize(data.GroupsOf(Count(data.size()))) < data.size();
  const std::string note = Text(
      findings.trials[0].training.empty()
          ? ""
          : "Each bag was predicted by a model that had not seen it. ",
      "Intervals are from a bootstrap of the ", has_groups ? "groups" : "bags",
      has_folds ? ", widened for the variance of training where the scored bags train other folds."
                : ".");
  return Section("Scores", note, overall) +
         (by_task.size() > 1
              ? Section("Each label", "The scores above are the means over the labels.", by_task)
              : "");
}

std::string ComparedScores(const char* title, const char* note,
                           const std::vector<Comparison>& comparisons) {
  std::vector<Cells> rows = {{"Metric", "Its score", "The model's gain", "95% interval"}};
  for (const auto& [name, task, score, gain, low, high] : comparisons) {
    if (task.empty()) rows.push_back({name, Figure(score), Figure(gain), Interval(low, high)});
  }
  return rows.size() == 1 ? "" : Section(title, note, rows);
}

std::string SkillTables(const SkillSources& skill_sources) {
  constexpr size_t kMostFields = 20;
  std::string html =
      ComparedScores("Baseline",
                     "Ridge on aggregates, such as counts, means and extremes, on the same folds.",
                     skill_sources.baseline) +
      ComparedScores("The bags' own fields alone",
                     "Ridge on those fields, on the same folds. The gain is what the "
                     "instances and lists add to them.",
                     skill_sources.fields_alone);
  std::vector<Cells> rows = {{"Field", "Share"}};
  for (const auto& [field, share] : skill_sources.important_fields) {
    if (rows.size() <= kMostFields) rows.push_back({field, Figure(share)});
  }
  if (rows.size() == 1) return html;
  return html + Section("Important fields",
                        "A share is in proportion to how much the field's effect on the answer "
                        "varies among the bags. It describes the model, and shows no cause.",
                        rows);
}

/// For each subset a row of its scores, and one of their intervals if it has any.
std::vector<Cells> RowsOf(std::span<const Subset> subsets, const std::string& name,
                          const char* unit) {
  std::vector<Cells> rows = {{name, unit}};
  for (const Subset& subset : subsets) {
    rows.push_back({subset.name, Text(subset.size)});
    Cells intervals(2);
    for (const Estimate& estimate : subset.estimates) {
      if (!estimate.task.empty()) continue;
      if (&subset == subsets.data()) rows[0].push_back(estimate.name);
      rows.back().push_back(Figure(estimate.mean));
      intervals.push_back(Interval(estimate.low, estimate.high));
    }
    if (!std::isnan(subset.estimates[0].low)) rows.push_back(intervals);
  }
  return rows;
}

std::string GroupScores(const Columns& columns, const Subset& groups) {
  std::vector<Cells> rows = {{"Metric", "Score", "95% interval"}};
  for (const Estimate& estimate : groups.estimates) {
    if (estimate.task.empty())
      rows.push_back({estimate.name, Figure(estimate.mean), Interval(estimate.low, estimate.high)});
  }
  return Section(
      "Scores by " + (columns.has(kGroup) ? TitleOf(columns, columns.roles[kGroup]) : "group"),
      Text("Each of ", groups.size,
           " groups has the mean of its bags' predictions. One whose bags differ in their labels "
           "counts once for each."),
      rows);
}

std::string Thresholds(const Findings& findings) {
  const Tasks& tasks = findings.problem.tasks;
  std::vector<Cells> rows = {{"Class", "Threshold"}};
  if (findings.trials.size() > 1) rows[0] = {"Class", "Mean of the folds", "Lowest", "Highest"};
  for (size_t t = 0; t < tasks.size(); ++t) {
    const std::vector<double> found = findings.ThresholdsOf(t);
    if (found.empty()) continue;
    const auto [low, high] = std::ranges::minmax(found);
    rows.push_back({Text(tasks[t].name, tasks[t].name.empty() ? "" : ": ", tasks[t].classes[1]),
                    Figure(Mean(found)), Figure(low), Figure(high)});
    rows.back().resize(rows[0].size());
  }
  if (rows.size() == 1) return "";
  return Section("Threshold",
                 "A bag is called positive from this probability on. It was set in training, "
                 "without the bags that are scored.",
                 rows);
}

}  // namespace

std::string ScoreTables(const Findings& findings) {
  const Columns& columns = findings.problem.data.schema.columns;
  std::string html =
      OverallScores(findings) + Thresholds(findings) + SkillTables(findings.skill_sources);
  if (findings.groups) html += GroupScores(columns, *findings.groups);
  if (findings.strata.empty()) return html;
  const std::string title = TitleOf(columns, columns.stratum);
  return html + Section("Scores for each " + title,
                        "The same predictions, of the bags with each value. Under a score is its "
                        "95% interval.",
                        RowsOf(findings.strata, title, "Bags"));
}

std::string ConfusionMatrix(const Findings& findings) {
  const Task& task = findings.problem.tasks[0];
  if (findings.problem.tasks.size() > 1 || !task.has_classes()) return "";
  const int64_t shown = std::min(task.outputs(), kMostShown);
  const std::vector<Indices> counts =
      Confusion(shown, OutcomesOf(findings.problem, 0, Pooled(findings.trials)));
  std::vector<Cells> rows = {{"Label"}};
  for (int64_t truth = 0; truth < shown; ++truth) {
    rows[0].push_back("Predicted " + task.classes[truth]);
    rows.push_back({task.classes[truth]});
    for (int64_t guess = 0; guess < shown; ++guess)
      rows.back().push_back(Text(counts[truth][guess]));
  }
  return Section("Confusion matrix",
                 Text("The numbers of bags",
                      findings.trials.back().repeat > 0 ? ", summed over the repeats" : "",
                      shown < task.outputs() ? Text(", for the first ", shown, " classes.") : "."),
                 rows);
}

}  // namespace sheaf::mil

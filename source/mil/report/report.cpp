#include "sheaf/mil/report/report.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/report/curves.h"
#include "sheaf/mil/report/tables.h"

namespace sheaf::mil {
namespace {

constexpr size_t kTopInstances = 25;
constexpr size_t kWorstBags = 10;
constexpr size_t kPictures = 3;  ///< Of the best bags, and again of the worst.

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 1.8rem 0 .5rem }
section { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; white-space: nowrap; border-bottom: 1px solid #dde2e8; text-align: right }
tr > :first-child { text-align: left } table:has(th:nth-child(8)) { font-size: 12px }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); gap: 0 2rem }
figure { margin: 0 } figcaption { overflow-wrap: anywhere } figcaption span { margin-right: 1rem; display: inline-block }
.maps { display: grid; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)); gap: 1rem 2rem }
.map { width: 100%; height: 14rem; shape-rendering: crispEdges } .map path { stroke-linecap: butt }
figcaption i { display: inline-block; width: 1rem; height: 3px; margin: 0 .4rem .25rem 0 }
svg text { font-size: 12px; fill: #4a5563 } path:not(.band) { fill: none } path { stroke-linecap: round; stroke-linejoin: round }
.grid { stroke: #e6eaef } .line { stroke-width: 2 } .guide { stroke-dasharray: 4 4 } .dots { stroke-width: 6; opacity: .5 }
.band { opacity: .16 } .marks { stroke-width: 1.5 } .points { stroke-width: 7 } .risk path { stroke-width: 3 } .bar { max-width: 100% }
figcaption p { margin: .3rem 0; font-size: 13px; color: #4a5563 } figure, tr { break-inside: avoid } i { print-color-adjust: exact }
.notice, .warning { background: #eef2f6; padding: .5rem .9rem } .warning { background: #fff4d6 }
</style>
)";

std::string Choices(const Recipe& recipe, const Tasks& tasks, const Validation& validation) {
  if (!recipe.tunes && recipe.patience == 0 && !recipe.StopsEarly(tasks)) return "";
  std::vector<Cells> rows = {{"Fold", "Repeat", "Recipe", "Epoch kept"}};
  for (size_t i = 0; i < validation.trials.size(); ++i) {
    const Fitting& fitting = validation.fittings[i];
    rows.push_back({fitting.fold, Text(validation.trials[i].repeat + 1), fitting.variant->name,
                    Text(fitting.epoch)});
  }
  return Section("Choices", "They were made on validation bags, and not on those that were scored.",
                 rows);
}

/// For each outcome: 1 less the label's probability, the error in deviations, or how far the risk's
/// rank is from the time's. A censored time says only that a risk may be too high.
std::vector<double> ErrorsOf(const Task& task, const Outcomes& outcomes) {
  const auto& [predictions, targets, events, thresholds] = outcomes;
  const double deviation = Deviation(targets), count = static_cast<double>(targets.size());
  std::vector<double> errors, times = targets, risks;
  for (const Prediction& prediction : predictions) risks.push_back(prediction[0]);
  std::ranges::sort(times);
  std::ranges::sort(risks);
  const auto share_below = [&](const std::vector<double>& all, double value) {
    return static_cast<double>(std::ranges::lower_bound(all, value) - all.begin()) / count;
  };
  for (size_t i = 0; i < targets.size(); ++i) {
    if (task.has_classes()) {
      errors.push_back(1 - predictions[i][std::llround(targets[i])]);
    } else if (task.is_regression()) {
      errors.push_back(std::abs(predictions[i][0] - targets[i]) / (deviation > 0 ? deviation : 1));
    } else {
      const double overrated =
          share_below(risks, predictions[i][0]) + share_below(times, targets[i]) - 1;
      errors.push_back(events[i] ? std::abs(overrated) : std::max(overrated, 0.0));
    }
  }
  return errors;
}

}  // namespace

Report::Report(const Problem& problem, std::span<const Trial> trials)
    : problem_(problem),
      which_(trials.back().repeat > 0 ? " in the first repeat" : ""),
      worst_results_(problem.data.size()) {
  Judge(Repeats(trials)[0]);
  for (size_t i = 0; i < std::min(kPictures, worst_first_.size()); ++i) pictures_[worst_first_[i]];
  // A negative bag that is rightly called so has little to show.
  size_t wanted = kPictures;
  for (auto bag = worst_first_.rbegin(); bag != worst_first_.rend() && wanted > 0; ++bag) {
    const size_t task = worst_results_[*bag].task;
    const bool is_negative = problem.tasks.size() == 1 && problem.tasks[0].is_binary() &&
                             problem.targets[task][*bag] == 0;
    if (!is_negative && pictures_.emplace(*bag, "").second) --wanted;
  }
}

void Report::Judge(const Trial& first) {
  for (size_t t = 0; t < problem_.tasks.size(); ++t) {
    const Task& task = problem_.tasks[t];
    const Outcomes outcomes = OutcomesOf(problem_, t, first);
    const std::vector<double> errors = ErrorsOf(task, outcomes);
    std::vector<bool> is_judged(worst_results_.size());
    for (int64_t i = 0; i < outcomes.size(); ++i) {
      const int64_t bag = first.bags[i];
      const int64_t call = outcomes.CallOf(i);
      const bool is_wrong =
          task.has_classes() ? call != std::llround(outcomes.targets[i]) : errors[i] > 0;
      if (!is_judged[bag] && t == 0) worst_first_.push_back(bag);
      if (!is_judged[bag] && errors[i] > worst_results_[bag].error)
        worst_results_[bag] = {errors[i], is_wrong, t, outcomes.predictions[i], call};
      is_judged[bag] = true;
    }
  }
  SortBy(worst_first_,
         [&](int64_t a, int64_t b) { return worst_results_[a].error > worst_results_[b].error; });
}

std::string Report::LabelOf(int64_t bag, size_t task) const {
  const std::string &name = problem_.tasks[task].name,
                    &label = problem_.data.bags[bag].labels[task];
  if (problem_.tasks[task].is_survival)
    return Text(problem_.events[bag] ? "event at " : "censored at ", label);
  return name.empty() ? label : name + ": " + label;
}

std::string Report::AnswerOf(int64_t bag) const {
  const Prediction& prediction = worst_results_[bag].prediction;
  const Task& task = problem_.tasks[worst_results_[bag].task];
  if (!task.has_classes()) return (task.is_survival ? "risk " : "") + Figure(prediction[0]);
  const int64_t call = worst_results_[bag].call;
  return Text(task.classes[call], " (", Figure(prediction[call]), ')');
}

void Report::Add(const Pipeline& model, const Explanation& explanation) {
  const Cohort& data = problem_.data;
  const int64_t bag = explanation.bag;
  const auto highest = [](const Explanation::Scores& scores) {
    return std::ranges::max(scores.values);
  };
  const size_t task =
      std::ranges::max_element(explanation.scores, {}, highest) - explanation.scores.begin();
  const auto& [about, values] = explanation.scores[task];
  const int64_t top = std::ranges::max_element(values) - values.begin();
  const InstanceLocation place = LocationOf(data, explanation, top);
  std::string name = data.names.empty() ? "" : data.names[explanation.table_rows[top]];
  if (name.empty()) name = Text("row ", place.row);
  if (!data.is_table() && data.schema.columns.has(kMerge)) name += " of " + place.source->name;
  for (const double& coordinate : place.coords)
    name += (&coordinate == place.coords.data() ? " at " : ", ") + Spell(coordinate);
  Cells row = {data.bags[bag].name, LabelOf(bag, task), name, Figure(values[top])};
  if (std::ranges::any_of(model.tasks, &Task::has_classes))
    row.push_back(model.tasks[task].has_classes() ? model.tasks[task].classes[about] : "");
  top_.emplace(values[top], row);
  if (top_.size() > kTopInstances) top_.erase(std::prev(top_.end()));

  if (!pictures_.contains(bag)) return;
  const size_t shown = worst_results_[bag].task;
  for (const Slide& slide : SlidesOf(data, explanation)) {
    pictures_[bag] += Picture(
        HeatMapOf(slide, LevelsOf(model, explanation, shown), {.instance = 1, .longest = 160}),
        Text(slide.source->name, ": ", LabelOf(bag, shown), "; predicted ", AnswerOf(bag)));
  }
}

std::string Report::Mistakes() const {
  std::vector<Cells> rows = {{"Bag", "Label", "Prediction"}};
  for (const int64_t bag : worst_first_) {
    if (worst_results_[bag].is_wrong && rows.size() <= kWorstBags)
      rows.push_back(
          {problem_.data.bags[bag].name, LabelOf(bag, worst_results_[bag].task), AnswerOf(bag)});
  }
  if (rows.size() == 1) return Section("Worst mistakes", Text("There was none", which_, '.'), {});
  return Section(
      "Worst mistakes",
      problem_.tasks[0].is_survival
          ? Text("The bags whose rank by risk is furthest from their rank by time", which_, '.')
          : Text("The bags that were furthest from their labels", which_,
                 ". A wrong label often shows here."),
      rows);
}

std::string Report::TopInstances() const {
  if (top_.empty()) return "";
  const bool has_classes = std::ranges::any_of(problem_.tasks, &Task::has_classes);
  std::vector<Cells> rows = {{"Bag", "Label", "Instance", "Score"}};
  if (has_classes) rows[0].emplace_back("For class");
  for (const auto& scored : top_) rows.push_back(scored.second);
  return Section(
      "Top instances",
      Text("Each held-out bag's highest", which_, ". A score is the model's ",
           has_classes ? "log-odds" : "value", " when the poolings see only that instance."),
      rows);
}

std::string Report::HeatMaps() const {
  std::string pictures, bars;
  std::set<size_t> tasks;
  for (auto bag = worst_first_.rbegin(); bag != worst_first_.rend(); ++bag) {
    if (!pictures_.contains(*bag) || pictures_.at(*bag).empty()) continue;
    pictures += pictures_.at(*bag);
    tasks.insert(worst_results_[*bag].task);
  }
  if (pictures.empty()) return "";
  for (const size_t task : tasks) bars += ColourBar(problem_.tasks[task]);
  return "<section><h2>Heat maps</h2><p>The bags that were predicted best, and then the "
         "worst.</p>" +
         bars + "<div class='maps'>" + pictures + "</div></section>\n";
}

std::string Report::Page(const char* kind, const std::string& method, const Findings& findings,
                         const std::vector<Notice>& notices, const std::string& charts) const {
  const Cohort& data = problem_.data;
  const std::string title =
      Html(Text(kind, " of ", std::filesystem::path(data.path).filename().string()));
  std::string html =
      Text(kHead, "<title>", title, "</title>\n<h1>", title, "</h1>\n<p>", data.size(), " bags of ",
           data.instances(),
           data.has_matrix() ? Text(" instances with ", data.width(), " features") : " rows", "; ",
           Html(method), ".</p>\n");
  for (const Notice& notice : notices)
    html += Text(notice.is_warning ? "<p class='warning'>Warning: " : "<p class='notice'>",
                 Html(notice.message), "</p>\n");
  return html + ScoreTables(findings) + "<div class='charts'>" + OutcomeCharts(findings) + charts +
         "</div>\n" + ConfusionMatrix(findings) + Mistakes() + HeatMaps() + TopInstances();
}

void Report::Write(std::ostream& out, const Findings& findings, const std::vector<Notice>& notices,
                   const Recipe& recipe, const Validation& validation) const {
  const Tasks& tasks = problem_.tasks;
  const int64_t repeats = validation.trials.back().repeat + 1;
  const std::string method = Text(
      repeats, " × ", std::ssize(validation.trials) / repeats, " folds, seed ", recipe.seed, "; ",
      recipe.tunes ? "the recipe was tuned in each fold"
                   : SettingsOf(DefaultVariant(recipe, tasks).Of(recipe), tasks),
      recipe.calibrates ? "" : "; not calibrated",
      recipe.sensitivity ? Text("; thresholds for a sensitivity of ", *recipe.sensitivity) : "");
  out << Page("Cross-validation", method, findings, notices,
              recipe.parts == Parts::Ridge ? "" : LearningCurves(validation.fittings))
      << Choices(recipe, tasks, validation) << "</html>\n";
}

void Report::Write(std::ostream& out, const Findings& findings, const std::vector<Notice>& notices,
                   const std::filesystem::path& model) const {
  out << Page("Evaluation", "the model is " + model.filename().string(), findings, notices, "")
      << "</html>\n";
}

}  // namespace sheaf::mil

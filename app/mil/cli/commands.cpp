#include "mil/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "mil/cli/checkpoint.h"
#include "mil/cli/csv.h"
#include "mil/cli/explain.h"
#include "mil/cli/input.h"
#include "mil/cli/inspect.h"
#include "mil/cli/output.h"
#include "mil/cli/report.h"
#include "mil/cli/teamwork.h"
#include "mil/cli/terminal.h"
#include "mil/progress.h"
#include "mil/score/demo.h"

namespace mil {

using namespace sheaf;

namespace {

/// Only JSON has the notices, since the terminal has shown them.
void PrintResults(const Arguments& arguments, Results results, const Notices& notices) {
  if (arguments.json) results["notices"] = ResultsOf(notices);
  Print(std::cout, results, arguments.json);
  std::cout.flush();
}

/// Prints the scores before any file is written. Predictions that go to a stream, which may be the
/// scores' own, stand before them.
void PrintScores(const Arguments& arguments, const Results& results, const Notices& notices,
                 const std::function<void(std::ostream&)>& predictions, OptionalOutputs& outputs) {
  const auto write = [&] { WriteFile(arguments.predictions, predictions); };
  const bool is_stream = !arguments.predictions.empty() && IsStream(arguments.predictions);
  if (is_stream) outputs.Try(write);
  PrintResults(arguments, results, notices);
  if (!is_stream) outputs.Try(write);
}

/// A saved model at work on a file, for `predict` and `evaluate`.
struct Application {
  Application(const Arguments& arguments, bool scores)
      : device(DeviceOf(arguments)), model(LoadModel(arguments.model)) {
    std::vector<std::string> inputs = InputsOf(arguments);
    inputs.insert(inputs.end(), {arguments.model, Checkpoint::PathFor(arguments.model)});
    if (arguments.predictions.empty()) inputs.push_back(PathOfDescriptor(STDOUT_FILENO));
    if (arguments.ranks->is_first())
      CheckOutputs({arguments.predictions, arguments.instances}, inputs);
    arguments.ranks->RequireSameFile(arguments.model);
    data = ReadToApply(arguments, model, scores, notices);
    if (scores) problem.emplace(data, model.tasks);
    trial.bags = Count(data.size());
    std::erase_if(trial.bags, [&](int64_t bag) { return data.bags[bag].size == 0; });
    if (model.profile) {
      if (scores)
        CheckAreHeldOut(*model.profile, data, trial.bags, arguments.allows_training_bags, notices);
      novelty = ByBag(NoveltyOf(*model.profile, data, trial.bags, arguments.allows_shift, notices));
    }
    if (model.centres_scores && model.architecture.centring > 0 && !arguments.heatmaps.empty())
      notices.Warn(
          "old_model",
          "an earlier release trained this model, whose colours depend on the rest of each "
          "slide; train it again to compare slides");
    model.network.MoveTo(device);
    Progress progress(std::cerr, "predicting", static_cast<double>(trial.bags.size()));
    trial.predictions = Predict(model, data, trial.bags,
                                {.batch_rows = arguments.recipe.limits.rows,
                                 .advance = [&](double bags) { progress.Advance(bags); }});
    predictions = ByBag(trial.predictions);
  }

  /// The trial's values, with a place for each bag without rows too.
  template <class T>
  std::vector<T> ByBag(const std::vector<T>& values) const {
    std::vector<T> all(data.size());
    for (size_t i = 0; i < values.size(); ++i) all[trial.bags[i]] = values[i];
    return all;
  }

  void Write(std::ostream& out) const {
    WritePredictions(out, data, model.tasks, predictions, novelty);
  }

  void Finish(const Arguments& arguments) {
    WriteExplanations(arguments, data, {{&model, trial.bags}}, outputs);
    outputs.Finish();
  }

  Notices notices = PrintedNotices();
  Device device;
  Model model;
  Dataset data;
  std::optional<Problem> problem;
  Trial trial;                          ///< Of the bags with rows.
  std::vector<Prediction> predictions;  ///< For every bag; empty for one without rows.
  std::vector<double> novelty;          ///< For every bag, if the model has a profile.
  OptionalOutputs outputs;
};

/// Each fold's model that was kept, with the bags that it scored in the file's order.
std::vector<Explained> FoldsToExplain(const Validation& validation) {
  std::vector<Explained> jobs;
  for (size_t f = 0; f < validation.trials.size() && validation.fittings[f].model; ++f) {
    const Fitting& fitting = validation.fittings[f];
    jobs.push_back(
        {&*fitting.model, validation.trials[f].bags, validation.trials[f].repeat, fitting.fold});
    std::ranges::sort(jobs.back().bags);
  }
  return jobs;
}

/// What validation chose in the folds.
Results ChoicesOf(const Recipe& recipe, const Tasks& tasks, const Validation& validation) {
  Results choices = Results::object();
  std::vector<double> epochs;
  for (const Fitting& fitting : validation.fittings) {
    epochs.push_back(fitting.epoch);
    if (!recipe.tunes) continue;
    Results& count = choices["recipes"][fitting.variant->name];
    count = count.is_null() ? 1 : count.get<int>() + 1;
  }
  if (recipe.patience > 0 || recipe.StopsEarly(tasks)) choices["best_epoch"] = Mean(epochs);
  return choices;
}

}  // namespace

void CvCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  const Ranks& ranks = *arguments.ranks;
  if (ranks.is_first())
    CheckOutputs({arguments.predictions, arguments.instances, arguments.report},
                 InputsOf(arguments));
  Notices notices = PrintedNotices();
  const Dataset data = ReadToTrain(arguments, {.trains = true, .scores = true}, notices);
  const Problem problem = ProblemOf(data, arguments, notices);
  ValidationOptions options = arguments.validation;
  options.traces = !arguments.report.empty();
  options.repeats_kept = !arguments.instances.empty()                    ? options.repeats
                         : options.traces || !arguments.heatmaps.empty() ? 1
                                                                         : 0;
  const Validation validation =
      CrossValidate(problem, arguments.recipe, options, {device, ranks}, notices);
  const std::vector<Estimate> estimates = Estimates(
      problem, validation.trials, {arguments.bootstrap, arguments.recipe.seed}, notices, ranks);
  if (!ranks.is_first()) return;
  Results results = Describe(data);
  results["folds"] = std::ssize(validation.trials) / options.repeats;
  results["repeats"] = options.repeats;
  results.update(ResultsOf(estimates, true));
  results.update(ChoicesOf(arguments.recipe, problem.tasks, validation));
  OptionalOutputs outputs;
  PrintScores(
      arguments, results, notices,
      [&](std::ostream& out) { WriteFoldPredictions(out, problem, validation); }, outputs);

  std::optional<Report> report;
  Show show;
  if (options.traces) show = std::bind_front(&Report::Add, &report.emplace(problem, validation));
  WriteExplanations(arguments, data, FoldsToExplain(validation), outputs, show);
  outputs.Try([&] {
    WriteFile(arguments.report,
              [&](std::ostream& out) { report->Write(out, arguments.recipe, estimates, notices); });
  });
  outputs.Finish();
}

void TrainCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  const std::string& model = arguments.model;
  if (IsStream(model))
    Place{model}.Refuse("a model needs a file, beside which its checkpoint is kept");
  // The last run's model may lie among the bags, and is not one of them.
  if (arguments.ranks->is_first())
    CheckOutputs({model, Checkpoint::PathFor(model)},
                 IsModel(model) ? std::vector{arguments.file} : InputsOf(arguments));
  Notices notices = PrintedNotices();
  const Checkpoint checkpoint(model, arguments.resume, *arguments.ranks, notices);
  Arguments as_begun = arguments;
  as_begun.reading.is_literal = checkpoint.IsOfEarlierFormat();
  const Dataset data = ReadToTrain(as_begun, {.trains = true}, notices);
  const Problem problem = ProblemOf(data, arguments, notices);
  if (const auto note = IdleRanksNote(data, arguments.recipe.limits))
    notices.Add("idle_ranks", *note);
  Results results = Describe(data);
  const auto [loss, epoch, variant] = checkpoint.TrainAndSave(problem, arguments.recipe, device);
  results["training_loss"] = loss;
  if (arguments.recipe.tunes) results["recipe"] = variant->name;
  if (arguments.recipe.patience > 0 || arguments.recipe.StopsEarly(problem.tasks))
    results["best_epoch"] = epoch;
  PrintResults(arguments, results, notices);
}

void EvaluateCommand(const Arguments& arguments) {
  Application applied(arguments, true);
  if (arguments.ranks->is_first()) {
    Results results = Describe(applied.data);
    results["bags"] = applied.trial.bags.size();
    results.update(ResultsOf(
        Estimates(*applied.problem, {&applied.trial, 1}, {arguments.bootstrap}, applied.notices),
        false));
    PrintScores(
        arguments, results, applied.notices, [&](std::ostream& out) { applied.Write(out); },
        applied.outputs);
  }
  applied.Finish(arguments);
}

void PredictCommand(const Arguments& arguments) {
  Application applied(arguments, false);
  if (arguments.ranks->is_first()) {
    applied.outputs.Try(
        [&] { WriteFile(arguments.predictions, [&](std::ostream& out) { applied.Write(out); }); });
    if (arguments.json) {
      PrintPredictions(std::cout, applied.data, applied.model.tasks, applied.predictions,
                       applied.novelty, applied.notices);
    } else if (arguments.predictions.empty()) {
      applied.Write(std::cout);
    }
    std::cout.flush();
  }
  applied.Finish(arguments);
}

void DemoCommand(const Arguments& arguments) {
  constexpr int64_t kBags = 800;
  if (!arguments.ranks->is_first()) return;
  const Device device = DeviceOf(arguments);
  Generator generator(~arguments.recipe.seed);
  const PlantedData planted = PlantBags(kBags, generator);
  std::cerr << "training on generated bags, on " << device << '\n';
  Results results = Describe(planted.data);
  for (const Metric& metric : RunDemo(planted, arguments.recipe, device))
    results[metric.name] = metric.value;
  PrintResults(arguments, results, {});
}

}  // namespace mil

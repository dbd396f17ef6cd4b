#include "mil/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "mil/cli/checkpoint.h"
#include "mil/cli/csv.h"
#include "mil/cli/input.h"
#include "mil/cli/inspect.h"
#include "mil/cli/interrupt.h"
#include "mil/cli/output.h"
#include "mil/cli/report.h"
#include "mil/cli/teamwork.h"
#include "mil/cli/terminal.h"
#include "mil/progress.h"
#include "mil/score/demo.h"

namespace mil {

using namespace sheaf;

namespace {

/// Runs `work`, with what writes --instances if that was asked for.
void WithInstances(const Arguments& arguments, const Dataset& data, const Tasks& tasks,
                   bool has_attention, bool has_folds,
                   const std::function<void(const InstanceWriter*)>& work) {
  if (arguments.instances.empty() || !arguments.ranks->is_first()) return work(nullptr);
  WriteFile(arguments.instances, [&](std::ostream& out) {
    const InstanceWriter writer(out, data, tasks, has_attention, has_folds);
    work(&writer);
  });
}

PredictOptions Predicting(const Arguments& arguments, Progress& progress) {
  return {.batch_rows = arguments.recipe.limits.rows, .advance = [&progress](double bags) {
            HeldInterrupt::Check();
            progress.Advance(bags);
          }};
}

/// A saved model at work on a file, with the outputs that `predict` and `evaluate` share.
struct Application {
  Application(const Arguments& arguments, bool needs_labels)
      : device(DeviceOf(arguments)), model(LoadModel(arguments.model)) {
    std::vector<std::string> inputs = InputsOf(arguments);
    inputs.insert(inputs.end(), {arguments.model, Checkpoint::PathFor(arguments.model)});
    if (arguments.predictions.empty()) inputs.push_back(PathOfDescriptor(STDOUT_FILENO));
    if (arguments.ranks->is_first())
      CheckOutputs({arguments.predictions, arguments.instances}, inputs);
    arguments.ranks->RequireSameFile(arguments.model);
    data = ReadToApply(arguments, model, needs_labels, notices);
    if (needs_labels) problem.emplace(data, model.tasks);
    model.network.MoveTo(device);

    trial.bags = Count(data.size());
    std::erase_if(trial.bags, [&](int64_t bag) { return data.bags[bag].size == 0; });
    Progress progress(std::cerr, "predicting", static_cast<double>(trial.bags.size()));
    WithInstances(arguments, data, model.tasks, model.architecture.Pools("attention"), false,
                  [&](const InstanceWriter* writer) {
                    PredictOptions options = Predicting(arguments, progress);
                    if (!arguments.instances.empty() || !arguments.heatmaps.empty()) {
                      options.explain = [&](const Explanation& explanation) {
                        if (writer != nullptr) writer->Write(explanation);
                        if (!arguments.heatmaps.empty())
                          SaveHeatMaps(arguments.heatmaps, model.tasks,
                                       HeatMapsOf(data, model, explanation));
                      };
                    }
                    trial.predictions = Predict(model, data, trial.bags, options);
                  });
    if (!arguments.ranks->is_first()) return;
    predictions.resize(data.size());
    for (size_t i = 0; i < trial.bags.size(); ++i)
      predictions[trial.bags[i]] = trial.predictions[i];
    WriteFile(arguments.predictions,
              [&](std::ostream& out) { WritePredictions(out, data, model.tasks, predictions); });
  }

  Notices notices = PrintedNotices();
  Device device;
  Model model;
  Dataset data;
  std::optional<Problem> problem;
  Trial trial;                          ///< Of the bags with rows.
  std::vector<Prediction> predictions;  ///< For every bag; empty for one without rows.
};

/// Has each fold's model explain the bags that it scored. Heat maps and the report take each bag's
/// first.
void ExplainFolds(const Arguments& arguments, const Problem& problem, const Validation& validation,
                  Report* report) {
  const Dataset& data = problem.data;
  const bool has_attention = std::ranges::any_of(validation.fittings, [](const Fitting& fitting) {
    return fitting.model && fitting.model->architecture.Pools("attention");
  });
  double bags = 0;
  for (size_t f = 0; f < validation.trials.size(); ++f)
    bags +=
        validation.fittings[f].model ? static_cast<double>(validation.trials[f].bags.size()) : 0;
  Progress progress(std::cerr, "scoring instances", bags);
  std::vector<bool> is_shown(data.size());
  WithInstances(
      arguments, data, problem.tasks, has_attention, true, [&](const InstanceWriter* writer) {
        for (size_t f = 0; f < validation.trials.size() && validation.fittings[f].model; ++f) {
          const Model& model = *validation.fittings[f].model;
          PredictOptions options = Predicting(arguments, progress);
          options.explain = [&](const Explanation& explanation) {
            if (writer != nullptr)
              writer->Write(explanation, validation.trials[f].repeat, validation.fittings[f].fold);
            if (is_shown[explanation.bag]) return;
            is_shown[explanation.bag] = true;
            if (report != nullptr) report->Add(model, explanation);
            if (!arguments.heatmaps.empty())
              SaveHeatMaps(arguments.heatmaps, model.tasks, HeatMapsOf(data, model, explanation));
          };
          Indices in_file_order = validation.trials[f].bags;
          std::ranges::sort(in_file_order);
          Predict(model, data, in_file_order, options);
        }
      });
}

/// What validation chose in the folds.
Results ChoicesOf(const Recipe& recipe, const Validation& validation) {
  Results choices = Results::object();
  std::vector<double> epochs;
  for (const Fitting& fitting : validation.fittings) {
    epochs.push_back(fitting.epoch);
    if (!recipe.tunes) continue;
    Results& count = choices["recipes"][fitting.variant->name];
    if (count.is_null())
      std::cerr << "--tune chose the recipe " << fitting.variant->name << ": "
                << SettingsOf(fitting.variant->Of(recipe)) << '\n';
    count = count.is_null() ? 1 : count.get<int>() + 1;
  }
  if (recipe.patience > 0) choices["best_epoch"] = Mean(epochs);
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
      CrossValidate(problem, arguments.recipe, options, {device, ranks}, std::cerr);
  if (ranks.is_first())
    WriteFile(arguments.predictions,
              [&](std::ostream& out) { WriteFoldPredictions(out, problem, validation); });
  const std::vector<Estimate> estimates = Estimates(
      problem, validation.trials, {arguments.bootstrap, arguments.recipe.seed}, std::cerr, ranks);
  if (!ranks.is_first()) return;
  std::optional<Report> report;
  if (options.traces) report.emplace(problem, validation);
  ExplainFolds(arguments, problem, validation, report ? &*report : nullptr);
  WriteFile(arguments.report, [&](std::ostream& out) {
    report->Write(out, arguments.recipe, estimates, WarningsAmong(notices));
  });

  Results results = Describe(data);
  results["folds"] = std::ssize(validation.trials) / options.repeats;
  results["repeats"] = options.repeats;
  results.update(ResultsOf(estimates, true));
  results.update(ChoicesOf(arguments.recipe, validation));
  Print(std::cout, results, arguments.json);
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
  const Checkpoint checkpoint(model, arguments.resume, *arguments.ranks);
  Notices notices = PrintedNotices();
  const Dataset data = ReadToTrain(arguments, {.trains = true}, notices);
  const Problem problem = ProblemOf(data, arguments, notices);
  if (const auto note = IdleRanksNote(data, arguments.recipe.limits)) std::cerr << *note << '\n';
  Results results = Describe(data);
  const auto [loss, epoch, variant] = checkpoint.TrainAndSave(problem, arguments.recipe, device);
  results["training_loss"] = loss;
  if (arguments.recipe.tunes) results["recipe"] = variant->name;
  if (arguments.recipe.patience > 0) results["best_epoch"] = epoch;
  Print(std::cout, results, arguments.json);
}

void EvaluateCommand(const Arguments& arguments) {
  Application applied(arguments, true);
  if (!arguments.ranks->is_first()) return;
  const Results scores = ResultsOf(
      Estimates(*applied.problem, {&applied.trial, 1}, {arguments.bootstrap}, std::cerr), false);
  applied.data.DropEmptyBags();
  Results results = Describe(applied.data);
  results.update(scores);
  Print(std::cout, results, arguments.json);
}

void PredictCommand(const Arguments& arguments) {
  const Application applied(arguments, false);
  if (!arguments.ranks->is_first()) return;
  if (arguments.json) {
    PrintPredictions(std::cout, applied.data, applied.model.tasks, applied.predictions);
  } else if (arguments.predictions.empty()) {
    WritePredictions(std::cout, applied.data, applied.model.tasks, applied.predictions);
  }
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
  Print(std::cout, results, arguments.json);
}

}  // namespace mil

#include "mil/cli/commands.h"

#include <algorithm>
#include <iostream>

#include "mil/cli/checkpoint.h"
#include "mil/cli/csv.h"
#include "mil/cli/inspect.h"
#include "mil/cli/interrupt.h"
#include "mil/cli/output.h"
#include "mil/cli/report.h"
#include "mil/cli/warnings.h"
#include "mil/data/folder.h"
#include "mil/data/read.h"
#include "mil/data/split.h"
#include "mil/progress.h"
#include "mil/score/demo.h"

namespace mil {

using namespace sheaf;

namespace {

Device DeviceOf(const Arguments& arguments) {
  return arguments.device == "cuda" ? Device::Cuda() : Device::Cpu();
}

/// The files that hold the user's data, with the bags that no row names.
std::vector<std::string> InputsOf(const Arguments& arguments) {
  const std::string& folder = arguments.reading.bags;
  std::vector<std::string> inputs = BagFilesIn(folder.empty() ? arguments.file : folder);
  inputs.push_back(arguments.file == "-" ? "/dev/stdin" : arguments.file);
  return inputs;
}

/// Reads the bags, of which `keep` leaves those that the command may use.
Dataset Read(const std::string& path, const ReadOptions& options,
             void (*keep)(Dataset&, std::ostream&)) {
  Dataset data = ReadDataset(path, options, std::cerr);
  std::cerr << Overview(data) << '\n';
  keep(data, std::cerr);
  if (const Columns& columns = data.schema.columns;
      keep != KeepBagsToCrossValidate && columns.has(kGroup) && !columns.has(kFold))
    std::cerr << "only cv draws folds, so here --group-column just keeps its column out of the "
                 "features\n";
  if (data.instances() == 0) Place{path}.Refuse("none of the bags to be used has any rows");
  return data;
}

void Warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) std::cerr << "warning: " << warning << '\n';
}

/// The problem in some data, once what could make its score mislead has been said.
struct Posed {
  Posed(const Dataset& data, const Arguments& arguments)
      : problem(data, ChooseTask(data, arguments.task, std::cerr)), warnings(Warnings(problem)) {
    Warn(warnings);
    if (const auto note = RareClassNote(problem); note && !arguments.recipe.balance)
      std::cerr << *note << '\n';
  }

  Problem problem;
  std::vector<std::string> warnings;
};

Results Describe(const Dataset& data, const std::vector<Metric>& metrics = {}) {
  Results results = {
      {"bags", data.size()}, {"instances", data.instances()}, {"features", data.width()}};
  for (const Metric& metric : metrics) results[metric.name] = metric.value;
  return results;
}

/// A saved model at work on a file, with the outputs that `predict` and `evaluate` share.
struct Application {
  Application(const Arguments& arguments, bool needs_labels)
      : device(DeviceOf(arguments)), model(LoadModel(arguments.model)) {
    std::vector<std::string> inputs = InputsOf(arguments);
    inputs.insert(inputs.end(), {arguments.model, Checkpoint::PathFor(arguments.model)});
    if (arguments.predictions.empty()) inputs.emplace_back("/dev/stdout");
    CheckOutputs({arguments.predictions, arguments.instances}, inputs);
    ReadOptions reading = arguments.reading;
    reading.expected = model.schema;
    reading.expected_classes = model.task.classes;
    reading.needs_labels = needs_labels;
    data = Read(arguments.file, reading, KeepBagsToScore);
    Warn(data.doubts);
    if (needs_labels) {
      Warn(SplitWarnings(data.schema.columns));
      outcomes.targets = TargetsOf(data, model.task);
    }
    model.network.MoveTo(device);

    with_rows = Count(data.size());
    std::erase_if(with_rows, [&](int64_t bag) { return data.bags[bag].size == 0; });
    Progress progress(std::cerr, "predicting", static_cast<double>(with_rows.size()));
    PredictOptions options{.batch_rows = arguments.recipe.limits.rows, .advance = [&](double bags) {
                             HeldInterrupt::Check();
                             progress.Advance(bags);
                           }};
    const auto predict = [&] {
      std::vector<Prediction> predictions = Predict(model, data, with_rows, options);
      outcomes.predictions.resize(data.size());
      for (size_t i = 0; i < with_rows.size(); ++i)
        outcomes.predictions[with_rows[i]] = std::move(predictions[i]);
    };
    if (arguments.instances.empty()) predict();
    WriteFile(arguments.instances, [&](std::ostream& out) {
      options.explain = InstanceWriter(out, data, model);
      predict();
    });
    WriteFile(arguments.predictions,
              [&](std::ostream& out) { WritePredictions(out, data, model.task, outcomes); });
  }

  Device device;
  Model model;
  Dataset data;
  Indices with_rows;
  Outcomes outcomes;  ///< For every bag; one without rows has an empty prediction.
};

}  // namespace

void CvCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  CheckOutputs({arguments.predictions, arguments.report}, InputsOf(arguments));
  Dataset data = Read(arguments.file, arguments.reading, KeepBagsToCrossValidate);
  data.DropEmptyBags();
  const Posed posed(data, arguments);
  const Problem& problem = posed.problem;
  ValidationOptions options = arguments.validation;
  options.trace = !arguments.report.empty();
  const std::vector<FoldResult> folds =
      CrossValidate(problem, arguments.recipe, options, device, std::cerr);
  WriteFile(arguments.predictions,
            [&](std::ostream& out) { WriteFoldPredictions(out, problem, folds); });
  WriteFile(arguments.report, [&](std::ostream& out) {
    WriteReport(out, problem, arguments.recipe, folds, posed.warnings);
  });

  Results results = Describe(data);
  results["folds"] = std::ssize(folds) / options.repeats;
  results["repeats"] = options.repeats;
  for (const Estimate& estimate : Estimates(problem.task, folds)) {
    results[estimate.name] = estimate.mean;
    results[estimate.name + "_fold_std"] = estimate.fold_deviation;
    results[estimate.name + "_repeat_std"] = estimate.repeat_deviation;
  }
  Print(std::cout, results, arguments.json);
}

void TrainCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  const std::string& model = arguments.model;
  if (IsStream(model))
    Place{model}.Refuse("a model needs a file, beside which its checkpoint is kept");
  // The last run's model may lie among the bags, and is not one of them.
  CheckOutputs({model, Checkpoint::PathFor(model)},
               IsModel(model) ? std::vector{arguments.file} : InputsOf(arguments));
  const Checkpoint checkpoint(model, arguments.resume);
  Dataset data = Read(arguments.file, arguments.reading, KeepBagsToTrain);
  data.DropEmptyBags();
  const Posed posed(data, arguments);
  Results results = Describe(data);
  results["training_loss"] = checkpoint.TrainAndSave(posed.problem, arguments.recipe, device);
  Print(std::cout, results, arguments.json);
}

void EvaluateCommand(const Arguments& arguments) {
  Application applied(arguments, true);
  Outcomes scored;
  for (const int64_t bag : applied.with_rows)
    scored.Add(std::move(applied.outcomes.predictions[bag]), applied.outcomes.targets[bag]);
  applied.data.DropEmptyBags();
  Print(std::cout, Describe(applied.data, Measure(applied.model.task, scored)), arguments.json);
}

void PredictCommand(const Arguments& arguments) {
  const Application applied(arguments, false);
  if (arguments.json) {
    PrintPredictions(std::cout, applied.data, applied.model.task, applied.outcomes.predictions);
  } else if (arguments.predictions.empty()) {
    WritePredictions(std::cout, applied.data, applied.model.task, applied.outcomes);
  }
}

void InspectCommand(const Arguments& arguments) {
  Dataset data = ReadDataset(arguments.file, arguments.reading, std::cerr);
  Results results = Describe(data);
  results.update(DescribeLayout(data));
  data.DropEmptyBags();
  std::vector<std::string> warnings = data.doubts;
  try {
    HasSplit(data);
    const Problem problem(data, ChooseTask(data, arguments.task, std::cerr));
    results.update(DescribeTask(problem));
    warnings = Warnings(problem);
  } catch (const InputError& error) {
    // What was understood so far is what the user needs to correct the flags.
    warnings.insert(warnings.begin(),
                    "this file cannot be trained on as it is: " + Inert(error.what()));
  }
  results["warnings"] = warnings;
  Print(std::cout, results, arguments.json);
}

void DemoCommand(const Arguments& arguments) {
  constexpr int64_t kBags = 800;
  const Device device = DeviceOf(arguments);
  Generator generator(~arguments.recipe.seed);
  const PlantedData planted = PlantBags(kBags, generator);
  std::cerr << "training on generated bags, on " << device << '\n';
  Print(std::cout, Describe(planted.data, RunDemo(planted, arguments.recipe, device)),
        arguments.json);
}

}  // namespace mil

#include "mil/cli/commands.h"

#include <algorithm>
#include <iostream>

#include "mil/cli/checkpoint.h"
#include "mil/cli/csv.h"
#include "mil/cli/inspect.h"
#include "mil/cli/output.h"
#include "mil/cli/report.h"
#include "mil/data/read.h"
#include "mil/progress.h"
#include "mil/score/demo.h"

namespace mil {

using namespace sheaf;

namespace {

Device DeviceOf(const Arguments& arguments) {
  return arguments.device == "cuda" ? Device::Cuda() : Device::Cpu();
}

Dataset Read(const std::string& path, const ReadOptions& options) {
  Dataset data = ReadDataset(path, options, std::cerr);
  std::cerr << Overview(data) << '\n';
  return data;
}

/// The problem in `data`, after saying what could make its score mislead.
Problem Pose(const Dataset& data, const Arguments& arguments) {
  Problem problem(data, ChooseTask(data, arguments.task, std::cerr));
  for (const std::string& warning : Warnings(problem)) std::cerr << "warning: " << warning << '\n';
  if (const auto note = RareClassNote(problem); note && !arguments.recipe.balance)
    std::cerr << *note << '\n';
  return problem;
}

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
    CheckOutputs({arguments.predictions, arguments.instances}, {arguments.file, arguments.model});
    ReadOptions reading = arguments.reading;
    reading.expected = model.schema;
    reading.needs_labels = needs_labels;
    data = Read(arguments.file, reading);
    if (needs_labels) outcomes.targets = TargetsOf(data, model.task);
    model.network.MoveTo(device);

    Progress progress(std::cerr, "predicting", static_cast<double>(data.size()));
    PredictOptions options{.batch_rows = arguments.recipe.limits.rows,
                           .advance = [&](double bags) { progress.Advance(bags); }};
    const auto predict = [&] {
      outcomes.predictions = Predict(model, data, Count(data.size()), options);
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
  Outcomes outcomes;
};

}  // namespace

Results CvCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  CheckOutputs({arguments.predictions, arguments.report}, {arguments.file});
  const Dataset data = Read(arguments.file, arguments.reading);
  const Problem problem = Pose(data, arguments);
  ValidationOptions options = arguments.validation;
  options.trace = !arguments.report.empty();
  const std::vector<FoldResult> folds =
      CrossValidate(problem, arguments.recipe, options, device, std::cerr);
  WriteFile(arguments.predictions,
            [&](std::ostream& out) { WriteFoldPredictions(out, problem, folds); });
  WriteFile(arguments.report,
            [&](std::ostream& out) { WriteReport(out, problem, arguments.recipe, folds); });

  Results results = Describe(data);
  results["folds"] = std::ssize(folds) / options.repeats;
  results["repeats"] = options.repeats;
  for (const Estimate& estimate : Estimates(problem.task, folds)) {
    results[estimate.name] = estimate.mean;
    results[estimate.name + "_fold_std"] = estimate.fold_deviation;
    results[estimate.name + "_repeat_std"] = estimate.repeat_deviation;
  }
  return results;
}

Results TrainCommand(const Arguments& arguments) {
  const Device device = DeviceOf(arguments);
  CheckOutputs({arguments.model}, {arguments.file});
  const Checkpoint checkpoint(arguments.model, arguments.resume);
  const Dataset data = Read(arguments.file, arguments.reading);
  const Problem problem = Pose(data, arguments);
  Results results = Describe(data);
  results["training_loss"] = checkpoint.TrainAndSave(problem, arguments.recipe, device);
  return results;
}

Results EvaluateCommand(const Arguments& arguments) {
  const Application applied(arguments, true);
  return Describe(applied.data, Measure(applied.model.task, applied.outcomes));
}

Results PredictCommand(const Arguments& arguments) {
  const Application applied(arguments, false);
  const Task& task = applied.model.task;
  if (!arguments.json) {
    if (arguments.predictions.empty())
      WritePredictions(std::cout, applied.data, task, applied.outcomes);
    return {};
  }
  Results results = Results::array();
  for (int64_t bag = 0; bag < applied.data.size(); ++bag) {
    const Prediction& prediction = applied.outcomes.predictions[bag];
    Results& result = results.emplace_back(Results{{"bag", applied.data.bags[bag].name}});
    result["prediction"] = task.is_regression() ? Results(prediction[0])
                                                : Results(task.classes[Likeliest(prediction)]);
    for (size_t c = 0; c < task.classes.size(); ++c)
      result["probabilities"][task.classes[c]] = prediction[c];
  }
  return results;
}

Results InspectCommand(const Arguments& arguments) {
  const Dataset data = ReadDataset(arguments.file, arguments.reading, std::cerr);
  Results results = Describe(data);
  results.update(DescribeLayout(data));
  try {
    const Problem problem(data, ChooseTask(data, arguments.task, std::cerr));
    results.update(DescribeTask(problem));
    results["warnings"] = Warnings(problem);
  } catch (const InputError& error) {
    // What was understood so far is what the user needs to correct the flags.
    results["warnings"] = {Text("this file cannot be trained on as it is: ", error.what())};
  }
  return results;
}

Results DemoCommand(const Arguments& arguments) {
  constexpr int64_t kBags = 800;
  const Device device = DeviceOf(arguments);
  Generator generator(~arguments.recipe.seed);
  const PlantedData planted = PlantBags(kBags, generator);
  std::cerr << "training on generated bags, on " << device << '\n';
  return Describe(planted.data, RunDemo(planted, arguments.recipe, device));
}

}  // namespace mil

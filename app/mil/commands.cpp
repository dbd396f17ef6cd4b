#include "mil/commands.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "mil/checkpoint.h"
#include "mil/csv.h"
#include "mil/demo.h"
#include "mil/explain.h"
#include "mil/input.h"
#include "mil/inspect.h"
#include "mil/output.h"
#include "mil/terminal.h"
#include "sheaf/mil/jobs/inference.h"
#include "sheaf/mil/jobs/settings.h"
#include "sheaf/mil/report/report.h"

namespace sheaf::mil {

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
  Application(const Arguments& given, bool scores)
      : arguments(given), inference(Run(given, scores, notices)) {
    const Pipeline& model = inference.model;
    if (model.centres_scores && model.architecture.centring > 0 && !arguments.heatmaps.empty())
      notices.Warn(
          "old_model",
          "an earlier release trained this model, whose colours depend on the rest of each "
          "slide; train it again to compare slides");
  }

  static Inference Run(const Arguments& arguments, bool scores, Notices& notices) {
    const Job job = JobOf(arguments, notices);
    const Pipeline model = LoadModel(arguments.model);
    std::vector<std::string> inputs = InputsOf(arguments);
    inputs.insert(inputs.end(), {arguments.model, Checkpoint::PathFor(arguments.model)});
    if (arguments.predictions.empty()) inputs.push_back(PathOfDescriptor(STDOUT_FILENO));
    if (arguments.ranks->is_first())
      CheckOutputs(
          {arguments.predictions, arguments.instances, arguments.explanations, arguments.report},
          inputs);
    arguments.ranks->RequireSameFile(arguments.model);
    return {model, Open(arguments.file, arguments.reading), arguments.predicting, scores, job};
  }

  void Write(std::ostream& out) const {
    WritePredictions(out, inference.data, inference.model.tasks, inference.predictions,
                     inference.novelty);
  }

  void Explain(const Show& show = {}) {
    WriteExplanations(arguments, inference.data, inference.workplace, notices,
                      {{&inference.model, inference.trial.bags}}, outputs, show);
  }

  const Arguments& arguments;
  Notices notices = PrintedNotices();
  Inference inference;
  OptionalOutputs outputs;
};

/// Advises larger batches, if a step has fewer bags than there are ranks.
void NoteIdleRanks(const Setup& setup, Notices& notices) {
  const int ranks = setup.workplace.team->size;
  const BatchLimits& limits = setup.recipe.limits;
  const int64_t rows = std::min(setup.data.instances() / setup.data.size(), limits.sample);
  const bool lacks_bags = limits.bags < ranks, lacks_rows = limits.rows / rows < ranks;
  if (ranks > 1 && (lacks_bags || lacks_rows))
    notices.Add("idle_ranks", "a step has fewer bags than the ", ranks,
                " ranks, so some wait; raise ", lacks_bags ? "--batch-bags" : "",
                lacks_bags && lacks_rows ? " and " : "", lacks_rows ? "--batch-rows" : "");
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
  Notices notices = PrintedNotices();
  const Job job = JobOf(arguments, notices);
  if (job.ranks.is_first())
    CheckOutputs(
        {arguments.predictions, arguments.instances, arguments.explanations, arguments.report},
        InputsOf(arguments));
  const int64_t repeats = arguments.folds.repeats;
  const Study study(
      Open(arguments.file, arguments.reading), arguments.training, arguments.folds,
      {.traces = !arguments.report.empty(),
       .repeats = !arguments.instances.empty() || !arguments.explanations.empty() ? repeats
                  : job.locates                                                   ? 1
                                                                                  : 0},
      job);
  if (!job.ranks.is_first()) return;
  const Setup& setup = study.setup;
  Results results = Describe(setup.data);
  results["folds"] = std::ssize(study.validation.trials) / repeats;
  results["repeats"] = repeats;
  const Findings findings = study.Assess();
  results.update(ResultsOf(findings, true));
  results.update(ChoicesOf(setup.recipe, setup.problem.tasks, study.validation));
  OptionalOutputs outputs;
  PrintScores(
      arguments, results, notices,
      [&](std::ostream& out) { WriteFoldPredictions(out, setup.problem, study.validation); },
      outputs);

  std::optional<Report> report;
  Show show;
  if (!arguments.report.empty())
    show = std::bind_front(&Report::Add, &report.emplace(setup.problem, study.validation.trials));
  WriteExplanations(arguments, setup.data, setup.workplace, notices, study.FoldsToExplain(),
                    outputs, show);
  outputs.Try([&] {
    WriteFile(arguments.report, [&](std::ostream& out) {
      report->Write(out, findings, notices.all(), setup.recipe, study.validation);
    });
  });
  outputs.Finish();
}

void TrainCommand(const Arguments& arguments) {
  Notices notices = PrintedNotices();
  Job job = JobOf(arguments, notices);
  const std::string& model = arguments.model;
  if (IsStream(model))
    Place{model}.Refuse("a model needs a file, beside which its checkpoint is kept");
  // The last run's model may lie among the bags, and is not one of them.
  if (job.ranks.is_first())
    CheckOutputs({model, Checkpoint::PathFor(model)},
                 IsModel(model) ? std::vector{arguments.file} : InputsOf(arguments));
  Checkpoint checkpoint(model, arguments.resume, job.ranks, notices);
  job.is_literal = checkpoint.IsOfEarlierFormat();
  Setup setup(Open(arguments.file, arguments.reading), arguments.training, {}, job);
  NoteIdleRanks(setup, notices);
  const bool chooses_epoch =
      setup.recipe.patience > 0 || setup.recipe.StopsEarly(setup.problem.tasks);
  Results results = Describe(setup.data);
  const auto [loss, epoch, variant, fields] = checkpoint.TrainAndSave(setup);
  if (setup.recipe.parts != Parts::Ridge) results["training_loss"] = loss;
  if (!fields.empty()) results["important_fields"] = ResultsOf(fields);
  if (setup.recipe.tunes) results["recipe"] = variant->name;
  if (chooses_epoch) results["best_epoch"] = epoch;
  if (!arguments.training.threshold.empty() && job.ranks.is_first()) {
    for (const Pipeline saved = LoadModel(model); const Task& task : saved.tasks) {
      if (task.threshold) PartOf(results, task.name)["threshold"] = *task.threshold;
    }
  }
  PrintResults(arguments, results, notices);
}

void EvaluateCommand(const Arguments& arguments) {
  Application applied(arguments, true);
  const Inference& inference = applied.inference;
  const Problem& problem = inference.problem.value();
  const std::span trials(&inference.trial, 1);
  std::optional<Findings> findings;
  if (arguments.ranks->is_first()) {
    findings.emplace(problem, trials, Bootstrap{arguments.predicting.bootstrap},
                     inference.Scores(arguments.predicting, applied.notices));
    findings->skill_sources.important_fields = inference.model.important_fields;
    Results results = Describe(inference.data);
    results["bags"] = inference.trial.bags.size();
    results.update(ResultsOf(*findings, false));
    PrintScores(
        arguments, results, applied.notices, [&](std::ostream& out) { applied.Write(out); },
        applied.outputs);
  }
  std::optional<Report> report;
  Show show;
  if (!arguments.report.empty())
    show = std::bind_front(&Report::Add, &report.emplace(problem, trials));
  applied.Explain(show);
  if (findings && report) {
    applied.outputs.Try([&] {
      WriteFile(arguments.report, [&](std::ostream& out) {
        report->Write(out, *findings, applied.notices.all(), arguments.model);
      });
    });
  }
  applied.outputs.Finish();
}

void PredictCommand(const Arguments& arguments) {
  Application applied(arguments, false);
  if (arguments.ranks->is_first()) {
    const Inference& inference = applied.inference;
    applied.outputs.Try(
        [&] { WriteFile(arguments.predictions, [&](std::ostream& out) { applied.Write(out); }); });
    if (arguments.json) {
      PrintPredictions(std::cout, inference.data, inference.model.tasks, inference.predictions,
                       inference.novelty, applied.notices);
    } else if (arguments.predictions.empty()) {
      applied.Write(std::cout);
    }
    std::cout.flush();
  }
  applied.Explain();
  applied.outputs.Finish();
}

void DemoCommand(const Arguments& arguments) {
  constexpr int64_t kBags = 800;
  if (!arguments.ranks->is_first()) return;
  // Its bags are too small to repay a GPU.
  const Device device = DeviceOf(arguments).value_or(Device::Cpu());
  Generator generator(~arguments.training.seed);
  const PlantedData planted = PlantBags(kBags, generator);
  std::cerr << "training on generated bags, on " << device << '\n';
  Results results = Describe(planted.data);
  for (const Metric& metric : RunDemo(planted, RecipeOf(arguments.training), device))
    results[metric.name] = metric.value;
  PrintResults(arguments, results, {});
}

}  // namespace sheaf::mil

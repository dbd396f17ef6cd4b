#include "mil/flags.h"

#include <unistd.h>

#include <cmath>
#include <iomanip>
#include <iostream>

#include "mil/commands.h"
#include "mil/input_flags.h"
#include "mil/output.h"
#include "mil/terminal.h"
#include "mil/values.h"
#include "sheaf/mil/jobs/settings.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {
namespace {

/// Bags of many sizes would fill a larger cache with blocks that are never asked for again.
constexpr int64_t kCacheBytes = 256 << 20;

void AddRunning(CLI::App& command, Arguments& arguments) {
  command.option_defaults()->group("Running");
  command
      .add_option("--device", arguments.device,
                  "Where the network runs; auto takes a GPU where that is quicker")
      ->transform(OneOf({"auto", "cpu", "cuda"}));
  command.add_option("--batch-rows", arguments.training.batch_rows,
                     "The most rows in a batch; a larger bag goes alone");
  command
      .add_option_function<double>(
          "--memory", [&](double bytes) { arguments.memory = std::llround(bytes); },
          "How much of the bags' files to keep on the GPU, and again in the host's memory; "
          "the rest is read as needed")
      ->type_name("SIZE")
      ->transform(Bytes())
      ->check(CLI::Range(0.0, 1e18).description(""));
  command
      .add_option_function<int>("--threads", SetThreadCount,
                                "By default, one for each core; ranks share them")
      ->check(CLI::Range(1, 1024).description(""));
}

/// Completes what several flags say together, and refuses those that the library would.
void Settle(Arguments& arguments) {
  try {
    RecipeOf(arguments.training);
    CheckOptions(arguments.folds);
    Open(arguments.file, arguments.reading);
  } catch (const InputError& error) {
    throw CLI::ValidationError(MessageOf(error));
  }
  arguments.predicting.batch_rows = arguments.training.batch_rows;
  arguments.predicting.bootstrap = arguments.folds.bootstrap;
  for (std::string* output :
       {&arguments.predictions, &arguments.instances, &arguments.explanations, &arguments.report}) {
    if (*output == "-") *output = PathOfDescriptor(STDOUT_FILENO);
  }
}

void AddRecipe(CLI::App& command, Arguments& arguments) {
  TrainOptions& training = arguments.training;
  const Recipe usual;
  command.option_defaults()->group("Training");
  command
      .add_option("--recipe", training.recipe,
                  "The defaults of the flags below; standard, or for survival shares")
      ->transform(OneOf(RecipeNames()));
  command
      .add_option("--pool", training.pool,
                  "The poolings, between commas; their heads' outputs are averaged")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(OneOf(PoolNames()))
      ->default_str('[' + Listed(usual.architecture.pools, ",") + ']');
  command.add_option("--hidden", training.hidden, "The widths of the encoder's layers")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--dropout", training.dropout, "The dropout rate between layers")
      ->default_str(Text(usual.architecture.dropout));
  command
      .add_option("--input-dropout", training.input_dropout,
                  "The dropout rate of the features; by default lower for short bags")
      ->default_str(Text(usual.architecture.input_dropout));
  command
      .add_option(
          "--centring", training.centring,
          "The fraction of its bag's mean that is subtracted from each instance; 0 with the "
          "poolings instance and sum, and for survival")
      ->default_str(Text(usual.architecture.centring));
  command
      .add_option("--extremes", training.extremes, "How outlying values of a feature are treated")
      ->transform(OneOf({kExtremesNames.begin(), kExtremesNames.end()}))
      ->default_str("compress");
  command.add_option("--ensemble", training.ensemble, "How many networks are trained and averaged");
  command.add_option("--epochs", training.epochs, "Passes over the bags")
      ->default_str(Text(usual.epochs));
  command.add_option("--learning-rate", training.learning_rate, "AdamW's initial learning rate")
      ->default_str(Text(usual.learning_rate));
  command.add_option("--weight-decay", training.weight_decay,
                     "AdamW's weight decay; by default 0.05, and 0.5 for nested samples");
  command.add_option("--batch-bags", training.batch_bags,
                     "The most bags in a step; by default 8, and up to 64 of many nested samples");
  command.add_option("--sample-rows", training.sample_rows,
                     "Train on this many random rows of a larger bag; prediction uses all");
  command.add_flag("--balance", training.balance,
                   "Give each class the same weight, however few its bags");
  command
      .add_option(
          "--precision", training.precision,
          "The type of the matrix products in training; by default bf16 on a GPU that has it")
      ->transform(OneOf({"fp32", "bf16"}));
  command.add_option("--seed", training.seed, "The same seed gives the same output");
  AddRunning(command, arguments);
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const char* name, void (*run)(const Arguments&), const char* summary,
                       const std::string& examples) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, summary);
    command.footer("Examples:\n" + examples);
    command.add_flag("--json", arguments.json, "Print the results as JSON");
    command.callback([&, run] {
      Settle(arguments);
      run(arguments);
    });
    return command;
  };
  const auto add_file = [](CLI::App& command, const char* flag, std::string& path,
                           const char* help) {
    return command.add_option(flag, path, help)->type_name("FILE");
  };

  CLI::App& inspect =
      add("inspect", InspectCommand, "Show how a file is understood",
          "  sheaf-mil inspect conformers.csv --bag-column molecule --label-column active");
  AddLabelled(inspect, arguments);
  AddTask(inspect, arguments);

  CLI::App& cv = add("cv", CvCommand, "Estimate the model's scores by cross-validation",
                     "  sheaf-mil cv clean1.data --repeats 5 --report report.html\n  sheaf-mil cv "
                     "labels.csv --bags slides --group-column patient --balance");
  CLI::Option* folds =
      cv.add_option("--folds", arguments.folds.folds, "The number of stratified folds")
          ->default_str(Text(ValidationOptions().folds));
  cv.add_option("--repeats", arguments.folds.repeats, "Cross-validations to average");
  add_file(cv, "--predictions", arguments.predictions, "Write the out-of-fold predictions as CSV");

  CLI::App& train =
      add("train", TrainCommand, "Train on all the bags and save the model",
          "  sheaf-mil train conformers.csv --model model.safetensors\n  sheaf-mil train "
          "labels.csv --bags slides --model model.safetensors --device cuda --resume");
  add_file(train, "--model", arguments.model, "The safetensors file to write")->required();
  train.add_flag("--resume", arguments.resume, "Go on from the checkpoint of an interrupted run");
  for (CLI::App* command : {&cv, &train}) {
    AddLabelled(*command, arguments);
    AddTask(*command, arguments);
    AddRecipe(*command, arguments);
    command
        ->add_option("--parts", arguments.training.parts,
                     "What predicts: the network, ridge on aggregates, or both. Flat bags with "
                     "--pool or --no-calibration get the network, and all else both")
        ->transform(OneOf({kPartsNames.begin(), kPartsNames.end()}))
        ->group("Training");
    command
        ->add_option(
            "--patience", arguments.training.patience,
            "Stop after this many epochs without a lower validation loss, and keep the best")
        ->group("Training");
    command
        ->add_option("--threshold", arguments.training.threshold,
                     "Call a bag positive from this probability, such as 0.3; or sensitivity=0.95 "
                     "chooses it on the training bags")
        ->group("Training");
    command
        ->add_flag("--tune", arguments.training.tune,
                   "Choose among a few recipes by validation, and report it")
        ->excludes("--recipe")
        ->group("Training");
    command
        ->add_flag_callback(
            "--no-calibration", [&] { arguments.training.calibration = false; },
            "Keep the network's overconfident outputs; about four times as fast")
        ->group("Training");
    command
        ->add_flag_callback(
            "--no-early-stopping", [&] { arguments.training.early_stopping = false; },
            "For survival, train for all of --epochs")
        ->excludes("--patience")
        ->group("Training");
  }
  folds->excludes("--fold-column", "--split-column", "--splits");

  CLI::App& evaluate = add("evaluate", EvaluateCommand, "Score a saved model on a held-out file",
                           "  sheaf-mil evaluate held_out.csv --model model.safetensors");
  CLI::App& predict =
      add("predict", PredictCommand,
          "Write each bag's prediction as CSV; FILE needs no labels, and may be a folder",
          "  sheaf-mil predict new.csv --model model.safetensors > bags.csv\n  sheaf-mil predict "
          "slides --model model.safetensors --instances patches.csv");
  evaluate.add_flag("--allow-training-bags", arguments.predicting.allow_training_bags,
                    "Score even bags that the model was trained on");
  for (CLI::App* command : {&evaluate, &predict}) {
    add_file(*command, "--model", arguments.model, "A file that train wrote")->required();
    add_file(*command, "--predictions", arguments.predictions,
             "Write the bags' predictions here as CSV");
    command->add_flag("--allow-shift", arguments.predicting.allow_shift,
                      "Accept features that are far from the training bags', or another encoder's");
    (command == &evaluate ? AddLabelled : AddInput)(*command, arguments);
    AddRunning(*command, arguments);
  }
  for (CLI::App* command : {&cv, &evaluate, &predict}) {
    command->option_defaults()->group("Options");
    add_file(*command, "--instances", arguments.instances, "Write each instance's score as CSV");
    add_file(*command, "--explanations", arguments.explanations,
             "Write the paths that moved each bag's prediction most as CSV");
    command
        ->add_option("--heatmaps", arguments.heatmaps,
                     "Draw the scores of each bag with coordinates as a PNG here")
        ->type_name("FOLDER");
    command->add_option("--geojson", arguments.geojson, "Write the same scores for QuPath here")
        ->type_name("FOLDER");
    if (command == &predict) continue;
    add_file(*command, "--report", arguments.report,
             "Write the scores, curves, mistakes, heat maps and top instances as HTML");
    command
        ->add_option("--by", arguments.reading.by,
                     "Also score the bags with each value of this column, such as the site")
        ->type_name("COLUMN");
    command->add_option("--bootstrap", arguments.folds.bootstrap,
                        "Samples for the confidence intervals; 1000 by default, and 0 for none");
  }
  predict.get_option("--fold-column")
      ->group("")
      ->check(CLI::Validator(
          [](const std::string&) {
            return "predict takes every bag; evaluate takes a split, and --ignore-column "
                   "leaves "
                   "its column out";
          },
          ""));

  CLI::App& demo = add("demo", DemoCommand, "Find key instances planted in generated bags",
                       "  sheaf-mil demo --pool max");
  AddRecipe(demo, arguments);
  demo.remove_option(demo.get_option("--memory"));
  for (CLI::App* command : {&inspect, &cv, &train, &evaluate, &predict, &demo})
    CheckValues(*command);
}

bool HaveSameFlags(std::span<char*> words, const Ranks& ranks) {
  std::string flags;
  for (const char* word : words) flags += Text(flags.empty() ? "" : " ", std::quoted(word));
  try {
    ranks.RequireSame("the flags", flags);
  } catch (const InputError& error) {
    std::cerr << "sheaf-mil: " << EscapeControls(error.what()) << '\n';
    return false;
  }
  return true;
}

}  // namespace

bool RunCommandLine(int argc, char** argv, const Ranks& ranks) {
  if (!HaveSameFlags({argv + 1, argv + argc}, ranks)) return false;
  Arguments arguments;
  arguments.ranks = &ranks;
  CLI::App app("Learns from bags of vectors that have one label each.", "sheaf-mil");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", About);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return EscapeControls(error.what()) + "\nRun with --help for more information.\n";
  });
  AddCommands(app, arguments);
  app.footer(
      "Examples:\n"
      "  sheaf-mil inspect data.csv\n"
      "  sheaf-mil cv data.csv --repeats 5 --report report.html\n"
      "  sheaf-mil train data.csv --model model.safetensors\n"
      "  sheaf-mil predict new.csv --model model.safetensors --instances scores.csv\n"
      "  sheaf-mil cv --help\n\n"
      "Exit codes: 0 done, 1 failed, 2 wrong flags, 3 wrong input, 130 interrupted.");
  SetCacheLimit(Device::Cpu(), kCacheBytes);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0;
  }
  return true;
}

}  // namespace sheaf::mil

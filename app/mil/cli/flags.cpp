#include "mil/cli/flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "mil/cli/commands.h"
#include "mil/data/numbers.h"
#include "mil/data/text_file.h"

namespace mil {
namespace {

constexpr int64_t kMostRows = 1'000'000'000;
constexpr int kMostRuns = 100'000;

/// Bags of many sizes would fill a larger cache with blocks that are never asked for again.
constexpr int64_t kCacheBytes = 256 << 20;

/// Passes on one of `words`, given in any letter case.
CLI::Validator OneOf(const std::vector<std::string>& words) {
  std::string list;
  for (const std::string& word : words) list += Text(list.empty() ? '{' : ',', word);
  list += '}';
  return {[=](std::string& text) {
            if (std::ranges::count(words, Lower(text)) == 0) return Text(text, " not in ", list);
            text = Lower(text);
            return std::string();
          },
          list};
}

/// As CLI::Range, which would let NaN through.
CLI::Validator Within(double low, double high) {
  return {[=](const std::string& text) {
            const std::optional<double> value = ParseNumber(text);
            return value && *value >= low && *value <= high
                       ? ""
                       : Text(text, " is not a number from ", low, " to ", high);
          },
          ""};
}

/// Passes on a whole number in its plain spelling. CLI11 itself would read 010 as 8, -1 as the
/// largest unsigned number, and anything larger as that too.
CLI::Validator Counting(uint64_t low, uint64_t high) {
  return {[=](std::string& text) {
            const std::string trimmed = Lower(CLI::detail::trim_copy(text));
            const bool is_hex = trimmed.starts_with("0x");
            const char* first = trimmed.data() + (is_hex ? 2 : trimmed.starts_with('+') ? 1 : 0);
            uint64_t value = 0;
            const auto [end, error] =
                std::from_chars(first, trimmed.data() + trimmed.size(), value, is_hex ? 16 : 10);
            if (error != std::errc() || *end != '\0' || value < low || value > high)
              return Text(text, " is not a whole number from ", low, " to ", high);
            text = std::to_string(value);
            return std::string();
          },
          ""};
}

/// A negative seed counts back from 2^64.
CLI::Validator Seed() {
  return {[](std::string& text) {
            if (!text.starts_with('-')) return Counting(0, UINT64_MAX)(text);
            std::string size = text.substr(1);
            if (!Counting(0, uint64_t{1} << 63)(size).empty())
              return Text(text, " is not a whole number of 64 bits");
            text = std::to_string(-std::stoull(size));
            return std::string();
          },
          ""};
}

/// An empty value is most often a variable that was not set.
void RefuseEmptyValues(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    // pandas leaves a column without a name.
    if (option->get_expected_min() == 0 || option->check_lname("ignore-column")) continue;
    option->transform(CLI::Validator(
        [](const std::string& text) { return text.empty() ? "the value is empty" : ""; }, ""));
  }
}

/// A flag whose value is a character, given as itself or by its name.
void AddCharacter(CLI::App& command, const std::string& flag, std::optional<char>& target,
                  const std::vector<std::pair<const char*, char>>& named, const std::string& help) {
  command.add_option_function<std::string>(
      flag,
      [=, &target](const std::string& value) {
        for (const auto& [name, character] : named) {
          if (Lower(value) == name || value == std::string(1, character)) target = character;
        }
        if (!target) throw CLI::ValidationError(flag, value + " is not " + help);
      },
      help);
}

void AddInput(CLI::App& command, Arguments& arguments) {
  ReadOptions& reading = arguments.reading;
  command
      .add_option("FILE", arguments.file,
                  "Delimited text, relational ARFF, or a table of labels for --bags; it may be "
                  "gzipped, and - is stdin")
      ->required();
  command.option_defaults()->group("Input");
  command
      .add_option("--bags", reading.bags,
                  "A folder with one .npy, .safetensors or .h5 file per bag")
      ->type_name("FOLDER");
  const std::array<const char*, kRoleCount> helps = {
      "Which bag a row is in; columns go by name, or by number from 1", "The bag's class or value",
      "The instance's name", "Bags of one group, such as a patient, share a fold",
      "Each bag's train, val or test; or, for cv, its fold"};
  for (const Role role : {kBag, kLabel, kInstance, kGroup, kFold})
    command.add_option(Text("--", kRoleNames[role], "-column"), reading.columns[role], helps[role])
        ->type_name("COLUMN");
  const auto add_columns = [&](const char* flag, std::vector<std::string>& list, const char* help) {
    command.add_option(flag, list, help)
        ->type_name("COLUMN")
        ->allow_extra_args(false)
        ->default_str("");
  };
  add_columns("--ignore-column", reading.ignored, "Not a feature; repeat the flag for several");
  add_columns("--feature-column", reading.features,
              "A feature, though it may hold another label; repeat the flag for several");
  command
      .add_option("--encoding", reading.encoding, "If not UTF-8; such as utf-16 or windows-1252")
      ->check(CLI::Validator(
          [](const std::string& name) {
            return IsEncoding(name) ? "" : name + " is not among the names that iconv --list gives";
          },
          ""));
  command.add_flag_function(
      "--header,!--no-header", [&](int64_t count) { reading.header = count > 0; },
      "Whether the first row names the columns");
  AddCharacter(command, "--separator", reading.separator,
               {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"pipe", '|'}, {"space", ' '}},
               "comma, semicolon, tab, pipe or space");
  AddCharacter(command, "--decimal", reading.decimal, {{"point", '.'}, {"comma", ','}},
               "point or comma");
  command
      .add_option_function<std::string>(
          "--label-case",
          [&](const std::string& value) {
            reading.fold_case = value == "ignore";
            arguments.task.keep_case = value == "keep";
          },
          "Whether Yes and yes are two classes")
      ->transform(OneOf({"keep", "ignore"}));
}

void AddTask(CLI::App& command, TaskOptions& task) {
  command.option_defaults()->group("Task");
  command.add_option("--task", task.kind, "By default, told from the labels")
      ->transform(OneOf({"classification", "regression"}));
  command.add_option("--positive-class", task.positive,
                     "Of two classes, the one that instances are scored for");
}

void AddRunning(CLI::App& command, Arguments& arguments) {
  command.option_defaults()->group("Running");
  command.add_option("--device", arguments.device, "Where the network runs")
      ->transform(OneOf({"cpu", "cuda"}));
  command
      .add_option("--batch-rows", arguments.recipe.limits.rows,
                  "The most rows in a batch; a larger bag goes alone")
      ->transform(Counting(1, kMostRows));
  command
      .add_option_function<int>("--threads", sheaf::SetThreadCount, "By default, one for each core")
      ->transform(Counting(1, 1024));
}

void AddRecipe(CLI::App& command, Arguments& arguments) {
  Recipe& recipe = arguments.recipe;
  command.option_defaults()->group("Training");
  command
      .add_option("--pool", recipe.architecture.pools,
                  "How instances become a bag; with several, their answers are averaged")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(OneOf(PoolNames()));
  command.add_option("--hidden", recipe.architecture.hidden, "The widths of the encoder's layers")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(Counting(1, 16384));
  const CLI::Option* dropout = command
                                   .add_option("--dropout", recipe.architecture.dropout,
                                               "The share of units left out between layers")
                                   ->check(Within(0, 0.95));
  command.parse_complete_callback([dropout, &architecture = recipe.architecture] {
    if (*dropout && architecture.dropout > 0 && architecture.hidden.size() < 2)
      throw CLI::ValidationError("--dropout",
                                 "it acts between layers, and --hidden gives only one");
  });
  command
      .add_option("--centring", recipe.architecture.centring,
                  "The share of its bag's mean that is taken from each instance")
      ->check(Within(0, 1));
  command.add_option("--epochs", recipe.epochs, "Passes over the bags")
      ->transform(Counting(1, kMostRuns));
  command.add_option("--learning-rate", recipe.learning_rate, "AdamW's, at the start")
      ->check(Within(1e-12, 1));
  command.add_option("--weight-decay", recipe.weight_decay, "AdamW's")->check(Within(0, 100));
  command.add_option("--batch-bags", recipe.limits.bags, "The most bags in a step")
      ->transform(Counting(1, kMostRows));
  command
      .add_option("--sample-rows", recipe.limits.sample,
                  "Train on this many random rows of a larger bag; prediction uses all")
      ->transform(Counting(1, kMostRows))
      ->default_str("");
  command.add_flag("--balance", recipe.balance,
                   "Give each class the same weight, however few its bags");
  command.add_option("--seed", recipe.seed, "The same seed gives the same output")
      ->transform(Seed());
  AddRunning(command, arguments);
}

void AddCommands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const char* name, void (*run)(const Arguments&), const char* summary,
                       const std::string& examples) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, summary);
    command.footer("Examples:\n" + examples);
    command.add_flag("--json", arguments.json, "Print the results as JSON");
    command.callback([&, run] {
      std::vector<std::string>& pools = arguments.recipe.architecture.pools;
      std::vector<std::string> in_order = PoolNames();
      std::erase_if(in_order,
                    [&](const auto& pool) { return std::ranges::count(pools, pool) == 0; });
      pools = in_order;
      if (arguments.reading.fold_case) arguments.task.positive = Lower(arguments.task.positive);
      for (std::string* output :
           {&arguments.predictions, &arguments.instances, &arguments.report}) {
        if (*output == "-") *output = "/dev/stdout";
      }
      run(arguments);
    });
    return command;
  };
  const auto add_file = [](CLI::App& command, const char* flag, std::string& path,
                           const char* help) {
    return command.add_option(flag, path, help)->type_name("FILE");
  };

  CLI::App& inspect =
      add("inspect", InspectCommand, "Say how a file is understood",
          "  sheaf-mil inspect conformers.csv --bag-column molecule --label-column active");
  AddInput(inspect, arguments);
  AddTask(inspect, arguments.task);

  CLI::App& cv = add("cv", CvCommand, "Score the recipe by cross-validation",
                     "  sheaf-mil cv clean1.data --repeats 5 --report report.html\n  sheaf-mil cv "
                     "labels.csv --bags slides --group-column patient --balance");
  CLI::Option* folds = cv.add_option("--folds", arguments.validation.folds, "Stratified folds")
                           ->transform(Counting(2, kMostRuns));
  cv.add_option("--repeats", arguments.validation.repeats, "Cross-validations to average")
      ->transform(Counting(1, 1000));
  add_file(cv, "--predictions", arguments.predictions, "Write the out-of-fold predictions as CSV");
  add_file(cv, "--report", arguments.report,
           "Write the curves, confusion matrix and top instances as HTML");

  CLI::App& train =
      add("train", TrainCommand, "Train on all the bags and save the model",
          "  sheaf-mil train conformers.csv --model model.safetensors\n  sheaf-mil train "
          "labels.csv --bags slides --model model.safetensors --device cuda --resume");
  add_file(train, "--model", arguments.model, "The safetensors file to write")->required();
  train.add_flag("--resume", arguments.resume, "Go on from the checkpoint of an interrupted run");
  for (CLI::App* command : {&cv, &train}) {
    AddInput(*command, arguments);
    AddTask(*command, arguments.task);
    AddRecipe(*command, arguments);
  }
  folds->excludes("--fold-column");

  CLI::App& evaluate = add("evaluate", EvaluateCommand, "Score a saved model on a held-out file",
                           "  sheaf-mil evaluate held_out.csv --model model.safetensors");
  CLI::App& predict =
      add("predict", PredictCommand,
          "Write each bag's prediction as CSV; FILE needs no labels, and may be a folder",
          "  sheaf-mil predict new.csv --model model.safetensors > bags.csv\n  sheaf-mil predict "
          "slides --model model.safetensors --instances patches.csv");
  for (CLI::App* command : {&evaluate, &predict}) {
    add_file(*command, "--model", arguments.model, "A file that train wrote")->required();
    add_file(*command, "--predictions", arguments.predictions,
             "Write the bags' predictions here as CSV");
    add_file(*command, "--instances", arguments.instances, "Write each instance's score as CSV");
    AddInput(*command, arguments);
    AddRunning(*command, arguments);
  }
  predict.get_option("--fold-column")
      ->group("")
      ->check(CLI::Validator(
          [](const std::string&) {
            return "predict answers for every bag; evaluate takes a split, and --ignore-column "
                   "leaves "
                   "its column out";
          },
          ""));

  CLI::App& demo = add("demo", DemoCommand, "Find key instances planted in generated bags",
                       "  sheaf-mil demo --pool max");
  AddRecipe(demo, arguments);
  for (CLI::App* command : {&inspect, &cv, &train, &evaluate, &predict, &demo})
    RefuseEmptyValues(*command);
}

}  // namespace

bool RunCommandLine(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Learns from bags of vectors that have one label each.", "sheaf-mil");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  app.set_version_flag("--version", sheaf::About);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return Inert(error.what()) + "\nRun with --help for more information.\n";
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
  sheaf::SetCacheLimit(sheaf::Device::Cpu(), kCacheBytes);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0;
  }
  return true;
}

}  // namespace mil

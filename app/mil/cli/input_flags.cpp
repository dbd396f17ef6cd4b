#include "mil/cli/input_flags.h"

#include "mil/cli/terminal.h"
#include "mil/data/text_file.h"

namespace mil {
namespace {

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

CLI::Option* AddColumns(CLI::App& command, const char* flag, std::vector<std::string>& list,
                        const char* help) {
  return command.add_option(flag, list, help)
      ->type_name("COLUMN")
      ->allow_extra_args(false)
      ->default_str("");
}

/// Returns the flag of the time.
CLI::Option* AddSurvival(CLI::App& command, ReadOptions& reading) {
  CLI::Option* time =
      command
          .add_option("--time-column", reading.columns[kLabel],
                      "For survival: the time of the event, or of the last follow-up")
          ->type_name("COLUMN");
  time->each([&reading](const std::string&) { reading.is_survival = true; });
  const auto add = [&](const char* flag, bool marks_censoring, const char* help) {
    return command
        .add_option_function<std::string>(
            flag,
            [&reading, marks_censoring](const std::string& column) {
              reading.more_labels = {column};
              reading.marks_censoring = marks_censoring;
            },
            help)
        ->type_name("COLUMN")
        ->needs(time);
  };
  add("--censored-column", true, "For survival: 1 if the time is censored, and 0 if not")
      ->excludes(add("--event-column", false,
                     "For survival: 1 if the event was seen, and 0 if the time is censored"));
  command
      .add_option_function<std::string>(
          "--event-value",
          [&reading](const std::string& value) {
            reading.marks_censoring = value == "0";
            reading.is_sure_of_events = true;
          },
          "What stands for an event in that column, whatever its name says")
      ->transform(OneOf({"0", "1"}))
      ->needs(time);
  return time;
}

void AddOff(CLI::App& command, const char* flag, bool& is_on, const char* help) {
  command.add_flag_callback(
      flag, [&is_on] { is_on = false; }, help);
}

}  // namespace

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
                  "A folder with one .npy, .safetensors, .h5 or .pt file per bag")
      ->type_name("FOLDER");
  command.add_flag("--mixed-encoders", reading.mixes_encoders,
                   "Accept files of bags that name different encoders");
  const std::array<const char*, kRoleCount> helps = {
      "Which bag a row is in; columns go by name, or by number from 1",
      "",
      "The instance's name",
      "Bags of one group, such as a patient, share a fold",
      "Each bag's fold, for cv",
      "Bags with the same value here, such as a patient's slides, become one"};
  for (const Role role : kRoles) {
    if (role == kLabel) continue;
    command
        .add_option(WithFlags(Text(reading.SettingOf(role))), reading.columns[role], helps[role])
        ->type_name("COLUMN");
  }
  CLI::Option* label =
      AddColumns(command, "--label-column", arguments.labels,
                 "The bag's class or value; repeat the flag to learn several at once");
  AddSurvival(command, reading)->excludes(label);
  AddColumns(command, "--ignore-column", reading.ignored,
             "Not a feature; repeat the flag for several");
  AddColumns(
      command, "--feature-column", reading.features,
      "A feature, though it looks like a label, an outcome or an id; repeat the flag for several");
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
  command.add_flag("--ignore-weights", reading.ignores_weights,
                   "Count all of an ARFF file's bags and rows the same");
  if (command.get_option_no_throw("--model") != nullptr && command.get_name() != "train")
    command.add_flag("--allow-unseen", reading.allows_unseen,
                     "Count new categories as missing, even if most of a column's are");
}

void AddLabelled(CLI::App& command, Arguments& arguments) {
  AddInput(command, arguments);
  command.add_flag("--skip-unlabelled", arguments.reading.skips_unlabelled,
                   "Leave out the bags that lack a label");
  CLI::Option* column =
      AddColumns(command, "--split-column", arguments.reading.split_columns,
                 "Each bag's train, val or test; for cv, repeat the flag for several folds")
          ->excludes("--fold-column");
  command
      .add_option("--splits", arguments.reading.splits,
                  "A file of a split as CLAM writes it; or, for cv, a folder of them")
      ->type_name("PATH")
      ->excludes("--fold-column", column);
  AddOff(command, "--no-splits", arguments.reading.finds_splits,
         "Take no split or folds from a column that no flag names");
  AddOff(command, "--no-groups", arguments.reading.finds_groups,
         "Make no groups of a subject's bags or of copies, beyond --group-column");
  command.add_flag("--keep-spellings", arguments.reading.keeps_spellings,
                   "Keep groups and categories such as p0 and P0 apart, and take a label such as "
                   "[Unknown] for a class");
  if (CLI::Option* folds = command.get_option_no_throw("--folds"))
    folds->each([&arguments](const std::string&) { arguments.has_folds = true; });
}

void AddTask(CLI::App& command, Arguments& arguments) {
  AddColumns(command, "--category-column", arguments.reading.coded,
             "A feature of categories, though it holds numbers; repeat the flag for several");
  command.add_flag("--all-features", arguments.reading.takes_all_features,
                   "Keep the features that look like ids, outcomes or copies of a label");
  command.option_defaults()->group("Task");
  command.add_option("--task", arguments.task.kind, "By default, told from the labels")
      ->transform(OneOf({"classification", "regression"}))
      ->excludes("--time-column");
  command
      .add_option("--positive-class", arguments.task.positive,
                  "Of two classes, the one that instances are scored for")
      ->excludes("--time-column");
}

void SettleInput(Arguments& arguments) {
  ReadOptions& reading = arguments.reading;
  if (!arguments.labels.empty()) {
    reading.columns[kLabel] = arguments.labels[0];
    reading.more_labels.assign(arguments.labels.begin() + 1, arguments.labels.end());
  }
  if (reading.is_survival && reading.more_labels.empty())
    throw CLI::RequiresError("--time-column", "--event-column or --censored-column");
  if (reading.is_survival) arguments.task.kind = "survival";
  if (reading.fold_case) arguments.task.positive = Lower(arguments.task.positive);
}

}  // namespace mil

#include "mil/input_flags.h"

#include "sheaf/mil/base/encodings.h"
#include "sheaf/mil/base/text.h"

namespace sheaf::mil {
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

CLI::Option* AddColumn(CLI::App& command, const char* flag, std::string& column, const char* help) {
  return command.add_option(flag, column, help)->type_name("COLUMN");
}

/// Returns the flag of the time.
CLI::Option* AddSurvival(CLI::App& command, FileOptions& reading) {
  CLI::Option* time = AddColumn(command, "--time-column", reading.time_column,
                                "For survival: the time of the event, or of the last follow-up");
  AddColumn(command, "--censored-column", reading.censored_column,
            "For survival: 1 if the time is censored, and 0 if not")
      ->needs(time)
      ->excludes(AddColumn(command, "--event-column", reading.event_column,
                           "For survival: 1 if the event was seen, and 0 if the time is censored")
                     ->needs(time));
  command
      .add_option("--event-value", reading.event_value,
                  "What stands for an event in that column, whatever its name says")
      ->type_name("TEXT")
      ->transform(OneOf({"0", "1"}))
      ->needs(time);
  return time;
}

}  // namespace

void AddInput(CLI::App& command, Arguments& arguments) {
  FileOptions& reading = arguments.reading;
  command
      .add_option(
          "FILE", arguments.file,
          "Delimited text, JSON, relational ARFF, or a table of labels for --bags; it may be "
          "gzipped, and - is stdin")
      ->required();
  command.option_defaults()->group("Input");
  command
      .add_option("--bags", reading.bags,
                  "A folder with one .npy, .safetensors, .h5, .pt, .csv or .json file per bag")
      ->type_name("FOLDER");
  AddColumns(command, "--link", reading.link,
             "A table to join by its key, which an earlier table may call OTHER; repeat the flag "
             "for several")
      ->type_name("FILE:KEY[=OTHER]");
  AddColumns(command, "--as-of", reading.as_of,
             "The sample's date, from which linked rows are hidden, or none; repeat the flag to "
             "choose among a table's dates");
  command.add_flag("--mixed-encoders", reading.mixed_encoders,
                   "Accept files of bags that name different encoders");
  AddColumn(command, "--bag-column", reading.bag_column,
            "Which bag a row is in; columns go by name, or by number from 1");
  AddColumn(command, "--instance-column", reading.instance_column, "The instance's name");
  AddColumn(command, "--group-column", reading.group_column,
            "Bags of one group, such as a patient, share a fold");
  AddColumn(command, "--fold-column", reading.fold_column, "Each bag's fold, for cv");
  AddColumn(command, "--x-column", reading.x_column,
            "With --y-column, where a table's instances lie; they are then not features");
  AddColumn(command, "--y-column", reading.y_column, "For heat maps; by default x and y");
  AddColumn(command, "--merge-by", reading.merge_by,
            "Bags with the same value here, such as a patient's slides, become one");
  CLI::Option* label =
      AddColumns(command, "--label-column", reading.label_column,
                 "The bag's class or value; repeat the flag to learn several at once");
  AddSurvival(command, reading)->excludes(label);
  AddColumns(command, "--ignore-column", reading.ignore_column,
             "Not a feature; repeat the flag for several");
  AddColumns(command, "--feature-column", reading.feature_column,
             "A feature beside --bags, or though it looks like a label, an outcome or an id; "
             "repeat the flag for several");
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
  command.add_option("--label-case", reading.label_case, "Whether Yes and yes are two classes")
      ->transform(OneOf({"keep", "ignore"}));
  command.add_flag("--ignore-weights", reading.ignore_weights,
                   "Count all of an ARFF file's bags and rows the same");
  if (command.get_option_no_throw("--model") != nullptr && command.get_name() != "train")
    command.add_flag("--allow-unseen", arguments.predicting.allow_unseen,
                     "Count new categories as missing, even if most of a column's are");
}

void AddLabelled(CLI::App& command, Arguments& arguments) {
  AddInput(command, arguments);
  command.add_flag("--skip-unlabelled", arguments.reading.skip_unlabelled,
                   "Leave out the bags that lack a label");
  CLI::Option* column =
      AddColumns(command, "--split-column", arguments.reading.split_column,
                 "Each bag's train, val or test; for cv, repeat the flag for several folds")
          ->excludes("--fold-column");
  command
      .add_option("--splits", arguments.reading.splits,
                  "A file of a split as CLAM writes it; or, for cv, a folder of them")
      ->type_name("PATH")
      ->excludes("--fold-column", column);
  command.add_flag("--no-splits", arguments.reading.no_splits,
                   "Take no split or folds from a column that no flag names");
  command.add_flag("--no-groups", arguments.reading.no_groups,
                   "Make no groups of a subject's bags or of copies, beyond --group-column");
  command.add_flag("--keep-spellings", arguments.reading.keep_spellings,
                   "Keep groups and categories such as p0 and P0 apart, and take a label such as "
                   "[Unknown] for a class");
}

void AddTask(CLI::App& command, Arguments& arguments) {
  AddColumns(command, "--category-column", arguments.reading.category_column,
             "A feature of categories, though it holds numbers; repeat the flag for several");
  command.add_flag("--all-features", arguments.reading.all_features,
                   "Keep the features that look like ids, outcomes or copies of a label");
  command.option_defaults()->group("Task");
  command.add_option("--task", arguments.reading.task, "By default, inferred from the labels")
      ->transform(OneOf({"classification", "regression"}))
      ->excludes("--time-column");
  command
      .add_option("--positive-class", arguments.reading.positive_class,
                  "Of two classes, the one that instances are scored for")
      ->excludes("--time-column");
}

}  // namespace sheaf::mil

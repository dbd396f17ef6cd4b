#include "mil/cli/input.h"

#include <unistd.h>

#include <iostream>

#include "mil/cli/heat_map.h"
#include "mil/cli/inspect.h"
#include "mil/cli/memory.h"
#include "mil/cli/output.h"
#include "mil/cli/teamwork.h"
#include "mil/data/folder.h"
#include "mil/data/read.h"
#include "mil/data/split_files.h"

namespace mil {

using namespace sheaf;

namespace {

/// Reads the bags that the command has a use for. Each rank of cv needs them all; otherwise they
/// are dealt out.
Dataset Read(const Arguments& arguments, ReadOptions options, Uses uses, Notices& notices) {
  const std::string& path = arguments.file;
  const Ranks& ranks = *arguments.ranks;
  if (ranks.is_first()) CheckHeatMapFolder(arguments.heatmaps);
  CheckEachRankCanRead(path, ranks);
  CheckEachRankCanRead(options.splits, ranks);
  if (!(uses.trains && uses.scores)) options.ranks = &ranks;
  options.memory = arguments.memory.value_or(DefaultMemoryOf(Device::Cpu(), ranks));
  options.takes_folds = uses.trains && uses.scores;
  Dataset data = ReadDataset(path, options, notices);
  if (data.splits_are_found && arguments.has_folds)
    Place{path}.Refuse(
        "the file has its own split or folds; leave out --folds, or to draw folds of all the bags "
        "pass --no-splits");
  RequireSameData(data, ranks);
  if (uses.trains)
    data.room_on_gpu = arguments.memory.value_or(DefaultMemoryOf(DeviceOf(arguments), ranks));
  std::cerr << Overview(data) << '\n';
  uses.validates = uses.trains && (arguments.recipe.patience > 0 || arguments.recipe.tunes);
  KeepBags(data, uses, notices);
  if (data.instances() == 0) Place{path}.Refuse("none of the bags to be used has any rows");
  if (!arguments.heatmaps.empty() && data.coordinates == 0)
    Place{path}.Refuse(
        "--heatmaps needs coordinates, which files of bags give as coords; there are none");
  return data;
}

}  // namespace

Device DeviceOf(const Arguments& arguments) {
  return arguments.device == "cuda" ? arguments.ranks->Gpu() : Device::Cpu();
}

std::vector<std::string> InputsOf(const Arguments& arguments) {
  const std::string& folder = arguments.reading.bags;
  std::vector<std::string> inputs = BagFilesIn(folder.empty() ? arguments.file : folder);
  inputs.push_back(arguments.file == "-" ? PathOfDescriptor(STDIN_FILENO) : arguments.file);
  for (const std::string& path : SplitFilesIn(arguments.reading.splits)) inputs.push_back(path);
  return inputs;
}

Dataset ReadToTrain(const Arguments& arguments, Uses uses, Notices& notices) {
  Dataset data = Read(arguments, arguments.reading, uses, notices);
  data.DropEmptyBags();
  return data;
}

Dataset ReadToApply(const Arguments& arguments, const Model& model, bool scores, Notices& notices) {
  ReadOptions reading = arguments.reading;
  if (reading.is_survival && !model.tasks[0].is_survival)
    Place{arguments.model}.Refuse(
        "this is not a model of survival; leave out --time-column and --event-column");
  reading.is_survival = model.tasks[0].is_survival;
  reading.expected = model.schema;
  reading.expected_classes = model.tasks[0].classes;
  reading.needs_labels = scores;
  return Read(arguments, reading, {.scores = scores}, notices);
}

Problem ProblemOf(const Dataset& data, const Arguments& arguments, Notices& notices) {
  Problem problem(data, ChooseTasks(data, arguments.task, notices));
  if (!arguments.recipe.balance) NoteRareClass(problem, notices);
  return problem;
}

}  // namespace mil

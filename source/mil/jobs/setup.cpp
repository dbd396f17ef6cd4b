#include "sheaf/mil/jobs/setup.h"

#include <algorithm>

#include "sheaf/mil/jobs/resources.h"
#include "sheaf/mil/jobs/settings.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {
namespace {

/// About how often training multiplies each row, forward and backward.
double PassesOf(const Recipe& recipe, const std::optional<FoldOptions>& folds) {
  const int64_t models =
      folds ? (folds->folds.value_or(ValidationOptions().folds) - 1) * folds->repeats : 1;
  return 2.0 * recipe.epochs * static_cast<double>(models) *
         ((recipe.calibrates ? 4 : 1) + (recipe.tunes ? 9 : 0));
}

}  // namespace

Problem ProblemOf(const Cohort& data, const Origin& origin, bool balance, Notices& notices) {
  Problem problem(data, origin.TasksOf(data, notices));
  if (!balance) NoteRareClass(problem, notices);
  return problem;
}

Setup::Setup(const Dataset& bags, const TrainOptions& options,
             const std::optional<FoldOptions>& folds, const Job& job)
    : recipe(RecipeOf(options)),
      data(Read(bags, folds, job)),
      problem(ProblemOf(data, bags.origin(), recipe.balance, job.notices)) {
  SuitToData(options, data, recipe, job.notices);
  if (!options.threshold.empty() && std::ranges::none_of(problem.tasks, &Task::is_binary))
    Place{data.path}.Refuse(Setting{"threshold"}, " needs a label with two classes");
}

Cohort Setup::Read(const Dataset& bags, const std::optional<FoldOptions>& folds, const Job& job) {
  if (folds) CheckOptions(*folds);
  const auto settle_device = [&](const Workload& work) {
    // Ranks may not all have a GPU, nor the means to exchange what is on one.
    const bool pays = !job.device && !job.ranks.are_several() &&
                      PaysOnGpu(work, recipe.architecture, recipe.limits);
    workplace.device = job.device.value_or(pays ? Device::Cuda() : Device::Cpu());
    if (!workplace.device.is_cuda()) {
      workplace.cache.reset();
    } else if (!workplace.cache) {
      workplace.cache = MakeCache(workplace.device, job.memory, job.ranks);
    }
  };
  Workload seen{.passes = PassesOf(recipe, folds)};
  settle_device(seen);
  std::vector<std::pair<int64_t, XTensor>> waiting;
  const auto upload = [&](const Source& source) {
    seen = {seen.bags + 1, seen.rows + source.size, source.kept.features.dim(1), seen.passes};
    if (!workplace.cache) settle_device(seen);
    waiting.emplace_back(source.id, source.kept.features);
    if (!workplace.cache) return;
    for (const auto& [id, rows] : std::exchange(waiting, {})) workplace.cache->Prefetch(id, rows);
  };
  const Purpose purpose{.uses = {.trains = true,
                                 .validates = recipe.patience > 0 || recipe.tunes,
                                 .scores = folds.has_value()},
                        .ranks = job.ranks,
                        .on_kept = upload};
  Cohort cohort = ReadFor(bags, purpose, job);
  if (folds && folds->folds && (!cohort.splits.empty() || cohort.schema.columns.has(kFold)))
    Place{cohort.path}.Refuse(
        "the ", cohort.splits_are_found ? "file" : "data",
        " has its own split or folds; leave out ", Setting{"folds"},
        cohort.splits_are_found
            ? Text(", or to draw folds of all the bags pass ", Setting{"no_splits"})
            : "");
  settle_device({cohort.size(), cohort.instances(), cohort.width(), seen.passes});
  if (!recipe.chosen.precision) recipe.is_mixed = MixesByDefault(workplace.device);
  workplace.team = &purpose.team();
  if (folds) workplace.peers = &job.ranks;
  return cohort;
}

}  // namespace sheaf::mil

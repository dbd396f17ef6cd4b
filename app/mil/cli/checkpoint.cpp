#include "mil/cli/checkpoint.h"
#include "mil/score/tuning.h"

#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "mil/cli/interrupt.h"
#include "mil/progress.h"

namespace mil {
namespace {

constexpr const char* kCheckpointKey = "sheaf-mil.checkpoint";
constexpr const char* kCheckpointFormat = "2";

/// Of each bag's targets and its features' summaries.
uLong ChecksumOf(const Problem& problem, const Fold& fold) {
  uLong sum = 0;
  const auto add = [&](const auto* values, size_t count) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(values), count * sizeof(*values));
  };
  for (const Indices* bags : {&fold.training, &fold.validation}) {
    problem.data.ForEachSummary(*bags, [&](size_t i, const Summary& summary) {
      const int64_t bag = (*bags)[i];
      for (const std::vector<double>& targets : problem.targets) add(&targets[bag], 1);
      if (!problem.events.empty()) add(problem.events[bag] ? "1" : "0", 1);
      if (bags == &fold.validation) add("v", 1);
      add(summary.data(), summary.size());
    });
  }
  return sum;
}

/// What format 1 did not have is named only where it is used, so that its runs keep their names.
std::string NameOfRun(const Problem& problem, uLong checksum, const Recipe& recipe) {
  const Architecture& architecture = recipe.architecture;
  auto run = nlohmann::ordered_json::array(
      {checksum, problem.tasks[0].classes, architecture.hidden, architecture.pools,
       architecture.dropout, architecture.centring, recipe.limits.bags, recipe.limits.rows,
       recipe.limits.sample, recipe.epochs, recipe.learning_rate, recipe.weight_decay,
       recipe.balance, recipe.seed});
  for (const Task& task : std::span(problem.tasks).subspan(1)) run.push_back(task.classes);
  if (recipe.extremes != Extremes::Clip)
    run.push_back(kExtremesNames[static_cast<int>(recipe.extremes)]);
  if (architecture.input_dropout > 0) run.push_back(InputDropoutOf(recipe));
  if (architecture.members > 1) run.push_back(Text("ensemble ", architecture.members));
  if (recipe.patience > 0) run.push_back(Text("patience ", recipe.patience));
  if (recipe.patience > 0 || recipe.tunes)
    run.push_back(problem.data.GroupsOf(Count(problem.data.size())).size());
  if (recipe.tunes) run.push_back("tune");
  if (recipe.is_mixed) run.push_back("bf16");
  return run.dump();
}

/// Runs `read`, and says what to do if the checkpoint is damaged.
template <class Read>
auto Guarded(const Read& read) {
  try {
    return read();
  } catch (const sheaf::Error& error) {
    throw InputError(Text(error.what(), "; remove the checkpoint to start again"));
  }
}

/// The one that a signal would interrupt.
std::atomic<const Checkpoint*> running = nullptr;

}  // namespace

/// Checkpoints are replaced in one step, so the program can end wherever it is.
void Checkpoint::Interrupt(int number) {
  constexpr std::string_view kAdvice =
      "\nsheaf-mil: interrupted; to go on, repeat the command with --resume\n";
  if (const Checkpoint* self = running.exchange(nullptr)) {
    unlink(self->lock_->path().c_str());
    if (access(self->path_.c_str(), F_OK) == 0) {
      [[maybe_unused]] const auto written = write(STDERR_FILENO, kAdvice.data(), kAdvice.size());
    }
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

Checkpoint::Checkpoint(const std::string& model, bool resume, const Ranks& ranks)
    : model_(model), path_(PathFor(model)) {
  if (ranks.is_first()) lock_.emplace(model);
  exists_ = std::filesystem::exists(path_);
  if (exists_ && !resume)
    Place{path_}.Refuse(
        "an unfinished run is kept here; go on with --resume, or remove it to start again");
  if (resume && !exists_)
    std::cerr << "there is no " << Inert(path_) << ", so training starts from the beginning\n";
  ranks.RequireSameFile(path_);
  if (!lock_) return;
  running = this;
  for (const int number : HeldInterrupt::kSignals) std::signal(number, Interrupt);
}

Checkpoint::~Checkpoint() { running = nullptr; }

const Variant& Checkpoint::Unfinished(
    const Recipe& recipe, const std::function<std::string(const Variant&)>& name_of) const {
  sheaf::Metadata metadata = Guarded([&] { return sheaf::LoadTensors(path_).metadata; });
  const Variant* variant = metadata[kCheckpointKey] == "1" ? &FirstVariant()
                           : metadata[kCheckpointKey] == kCheckpointFormat
                               ? VariantNamed(metadata["recipe"])
                               : nullptr;
  if (variant == nullptr)
    Place{path_}.Refuse(
        "this is no checkpoint, or it needs a newer sheaf-mil; remove it to start again");
  if (metadata["run"] != name_of(*variant) ||
      (!recipe.variant.empty() && recipe.variant != variant->name))
    Place{path_}.Refuse(
        "this checkpoint is of other data or other flags; repeat its command, or remove it to "
        "start again");
  return *variant;
}

Checkpoint::Result Checkpoint::TrainAndSave(const Problem& problem, const Recipe& recipe,
                                            sheaf::Device device) const {
  const Fold fold = WholeFold(problem);
  const uLong checksum = ChecksumOf(problem, fold);
  const auto name_of = [&](const Variant& variant) {
    return NameOfRun(problem, checksum, variant.Of(recipe));
  };
  const auto choose = [&]() -> const Variant& {
    Progress progress(std::cerr, "tuning", 1);
    const SeededFold whole{fold, recipe.seed};
    return *ChooseVariants(problem, {&whole, 1}, recipe, {device},
                           [&](double share) { progress.Advance(share); })[0];
  };
  const Variant& variant = exists_ ? Unfinished(recipe, name_of) : choose();
  const Recipe settled = variant.Of(recipe);
  if (recipe.tunes)
    std::cerr << "--tune chose the recipe " << variant.name << ": " << SettingsOf(settled) << '\n';
  Trainer trainer = TrainerOf(problem, fold, settled, device);
  if (exists_) {
    Guarded([&] { trainer.Resume(path_); });
    std::cerr << "resuming after epoch " << trainer.epoch() << " of " << settled.epochs << '\n';
  }
  Progress progress(std::cerr, "training",
                    1 - static_cast<double>(trainer.epoch()) / settled.epochs);
  double loss = 0;
  while (!trainer.done()) {
    if (lock_) {
      const HeldInterrupt held;
      trainer.SaveCheckpoint(path_, {{kCheckpointKey, kCheckpointFormat},
                                     {"recipe", variant.name},
                                     {"run", name_of(variant)}});
    }
    try {
      loss = trainer.RunEpoch([&](double share) { progress.Advance(share); });
    } catch (const Diverged&) {
      if (lock_) std::filesystem::remove(path_);  // Resuming would only diverge again.
      throw;
    }
  }
  const Model model = trainer.Finish();
  if (lock_) {
    const HeldInterrupt held;
    SaveModel(model_, model);
    std::filesystem::remove(path_);
  }
  return {loss, trainer.kept_epoch(), &variant};
}

}  // namespace mil

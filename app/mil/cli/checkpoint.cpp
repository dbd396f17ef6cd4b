#include "mil/cli/checkpoint.h"

#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "mil/cli/interrupt.h"
#include "mil/progress.h"
#include "mil/score/fitter.h"
#include "mil/score/tuning.h"

namespace mil {
namespace {

constexpr const char* kCheckpointKey = "sheaf-mil.checkpoint";
constexpr const char* kCheckpointFormat = "4";

/// Whether runs of a format are screened, rehearsed and profiled.
bool IsCurrent(const std::string& format) { return format == "3" || format == kCheckpointFormat; }

/// Of each bag's targets and its features' summaries; and since format 3 of its rows and its group.
uLong ChecksumOf(const Problem& problem, const Fold& fold, bool is_current) {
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
      if (is_current) add(&problem.data.bags[bag].contents.digest, 1);
    });
  }
  if (!is_current) return sum;
  std::vector<size_t> group_of(problem.data.size());
  const std::vector<Indices> groups = problem.data.GroupsOf(fold.training);
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const int64_t bag : groups[group]) group_of[bag] = group;
  }
  for (const int64_t bag : fold.training) add(&group_of[bag], 1);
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
  if (recipe.calibrates) run.push_back("calibration");
  if (recipe.StopsEarly(problem.tasks)) run.push_back("early stopping");
  return run.dump();
}

/// The variant of the run that a checkpoint is of.
const Variant& VariantOf(sheaf::Metadata& saved, const std::string& path) {
  const std::string& format = saved[kCheckpointKey];
  const Variant* variant = format == "1"                        ? &FirstVariant()
                           : format == "2" || IsCurrent(format) ? VariantNamed(saved["recipe"])
                                                                : nullptr;
  if (variant == nullptr)
    Place{path}.Refuse(
        "this is no checkpoint, or it needs a newer sheaf-mil; remove it to start again");
  return *variant;
}

/// The notes are the predictions, end to end. Format 3 has them as text.
Fitter::Record RecordOf(sheaf::TensorFile& file, const std::string& path) {
  try {
    const auto text = nlohmann::ordered_json::parse(file.metadata["rehearsals"]);
    Fitter::Record record{text.at("finished").get<size_t>()};
    if (file.metadata[kCheckpointKey] == "3") {
      text.at("predictions").get_to(record.predictions);
      return record;
    }
    int64_t end = 0;
    for (const uint32_t size : text.at("sizes").get<std::vector<uint32_t>>()) {
      const int64_t begin = std::exchange(end, end + size);
      const sheaf::XTensor& notes = file.tensors[Trainer::kNotes];
      if (!notes.defined() || notes.size() < end)
        throw sheaf::Error(Text(path, ": its inner folds' predictions are missing"));
      record.predictions.push_back(sheaf::Slice(notes, begin, end).ToVector<double>());
    }
    return record;
  } catch (const nlohmann::ordered_json::exception& error) {
    throw sheaf::Error(Text(path, ": ", error.what()));
  }
}

void Save(const Fitter& fitter, const std::string& path, sheaf::Metadata metadata) {
  std::vector<size_t> sizes;
  std::vector<double> notes;
  for (const std::vector<double>& values : fitter.record().predictions) {
    sizes.push_back(values.size());
    notes.insert(notes.end(), values.begin(), values.end());
  }
  metadata["rehearsals"] =
      nlohmann::ordered_json{{"finished", fitter.record().finished}, {"sizes", sizes}}.dump();
  fitter.trainer().SaveCheckpoint(path, std::move(metadata),
                                  sheaf::FromVector(notes, {std::ssize(notes)}));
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

Checkpoint::Checkpoint(const std::string& model, bool resume, const Ranks& ranks, Notices& notices)
    : notices_(notices), model_(model), path_(PathFor(model)) {
  if (ranks.is_first()) lock_.emplace(model);
  exists_ = std::filesystem::exists(path_);
  if (exists_ && !resume)
    Place{path_}.Refuse(
        "an unfinished run is kept here; go on with --resume, or remove it to start again");
  if (resume && !exists_)
    notices.Add("resume", "there is no ", Inert(path_), ", so training starts from the beginning");
  ranks.RequireSameFile(path_);
  if (!lock_) return;
  running = this;
  for (const int number : HeldInterrupt::kSignals) std::signal(number, Interrupt);
}

Checkpoint::~Checkpoint() { running = nullptr; }

bool Checkpoint::IsOfEarlierFormat() const {
  return exists_ &&
         !IsCurrent(Guarded([&] { return sheaf::LoadTensors(path_).metadata; })[kCheckpointKey]);
}

Checkpoint::Result Checkpoint::TrainAndSave(const Problem& problem, Recipe recipe,
                                            sheaf::Device device) const {
  const Fold fold = WholeFold(problem);
  const auto choose = [&]() -> const Variant& {
    Progress progress(notices_.progress(), "tuning", 1);
    const SeededFold whole{fold, recipe.seed};
    return *ChooseVariants(problem, {&whole, 1}, recipe, {device},
                           [&](double share) { progress.Advance(share); })[0];
  };
  sheaf::TensorFile file{{}, {{kCheckpointKey, kCheckpointFormat}}};
  if (exists_) file = Guarded([&] { return sheaf::LoadTensors(path_); });
  sheaf::Metadata& saved = file.metadata;
  const Variant& variant = exists_ ? VariantOf(saved, path_) : choose();
  // A run of an earlier format ends as it would have then, with neither rehearsals nor a profile.
  const bool is_current = IsCurrent(saved[kCheckpointKey]);
  if (!is_current) recipe.calibrates = recipe.stops_survival = false;
  const Recipe settled = variant.Of(recipe);
  const std::string run = NameOfRun(problem, ChecksumOf(problem, fold, is_current), settled);
  if (exists_ &&
      (saved["run"] != run || (!recipe.variant.empty() && recipe.variant != variant.name)))
    Place{path_}.Refuse(
        "this checkpoint is of other data or other flags; repeat its command, or remove it to "
        "start again");
  NoteChoice(variant, recipe, problem.tasks, notices_);
  Fitter fitter(problem, fold, settled, device);
  NoteIfUnrehearsed(settled, problem.tasks, fitter.rehearsals(), notices_);
  if (exists_) {
    Guarded([&] { fitter.Resume(is_current ? RecordOf(file, path_) : fitter.record(), path_); });
    file.tensors.clear();
    notices_.Add(
        "resume", "resuming after epoch ", fitter.trainer().epoch(), " of ", settled.epochs,
        fitter.is_rehearsing() ? Text(", in inner fold ", fitter.record().finished + 1) : "",
        is_current
            ? ""
            : "; an earlier release began this run, so the data is not screened for leaks, and "
              "the model will neither be calibrated nor notice other data");
  }
  Progress progress(notices_.progress(), "training", 1 - fitter.share_done());
  double loss = 0;
  while (!fitter.done()) {
    if (lock_) {
      const HeldInterrupt held;
      Save(fitter, path_,
           {{kCheckpointKey, is_current ? kCheckpointFormat : "2"},
            {"recipe", variant.name},
            {"run", run}});
    }
    try {
      loss = fitter.RunEpoch([&](double share) { progress.Advance(share); });
    } catch (const Diverged&) {
      if (lock_) std::filesystem::remove(path_);  // Resuming would only diverge again.
      throw;
    }
  }
  Model model = fitter.Finish();
  Indices used = fold.training;
  if (recipe.patience > 0 || recipe.tunes)
    used.insert(used.end(), fold.validation.begin(), fold.validation.end());
  if (is_current) model.profile = ProfileOf(problem.data, used);
  if (lock_) {
    const HeldInterrupt held;
    SaveModel(model_, model);
    std::filesystem::remove(path_);
  }
  return {loss, fitter.trainer().kept_epoch(), &variant};
}

}  // namespace mil

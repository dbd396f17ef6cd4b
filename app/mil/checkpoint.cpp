#include "mil/checkpoint.h"

#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "mil/interrupt.h"
#include "sheaf/mil/data/tree.h"

namespace sheaf::mil {
namespace {

constexpr const char* kCheckpointKey = "sheaf-mil.checkpoint";
constexpr const char* kCheckpointFormat = "5";

/// Of each bag's targets and its features' summaries; and in the current format of its rows and its
/// group.
uLong ChecksumOf(const Setup& setup, const Fold& fold, bool is_current) {
  const Problem& problem = setup.problem;
  uLong sum = 0;
  const auto add = [&](const auto* values, size_t count) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(values), count * sizeof(*values));
  };
  for (const Indices* bags : {&fold.training, &fold.validation}) {
    ForEachSummary(problem.data, *setup.workplace.team, *bags,
                   [&](size_t i, const Summary& summary) {
                     const int64_t bag = (*bags)[i];
                     for (const std::vector<double>& targets : problem.targets)
                       add(&targets[bag], 1);
                     if (!problem.events.empty()) add(problem.events[bag] ? "1" : "0", 1);
                     if (bags == &fold.validation) add("v", 1);
                     add(summary.data(), summary.size());
                     if (is_current) add(&problem.data.bags[bag].contents.digest, 1);
                     if (const uint64_t tree = DigestOfTree(problem.data, bag); tree != 0)
                       add(&tree, 1);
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
  if (recipe.is_mixed && recipe.chosen.precision) run.push_back("bf16");
  if (recipe.parts != Parts::Network) run.push_back(kPartsNames[static_cast<int>(recipe.parts)]);
  if (recipe.calibrates) run.push_back("calibration");
  if (recipe.StopsEarly(problem.tasks)) run.push_back("early stopping");
  return run.dump();
}

/// The variant of the run that a checkpoint is of.
const Variant& VariantOf(Metadata& saved, const std::string& path) {
  const std::string& format = saved[kCheckpointKey];
  if (format == "3")
    Place{path}.Refuse(
        "this checkpoint has format 3, which no release wrote; remove it to start again");
  const Variant* variant = format == "1" ? &FirstVariant()
                           : format == "2" || format == "4" || format == kCheckpointFormat
                               ? VariantNamed(saved["recipe"])
                               : nullptr;
  if (variant == nullptr)
    Place{path}.Refuse(
        "this is no checkpoint, or it needs a newer sheaf-mil; remove it to start again");
  return *variant;
}

/// The notes are the predictions, end to end.
Fitter::Record RecordOf(TensorFile& file) {
  try {
    const auto text = nlohmann::ordered_json::parse(file.metadata["rehearsals"]);
    Fitter::Record record{text.at("finished").get<size_t>()};
    int64_t end = 0;
    for (const uint32_t size : text.at("sizes").get<std::vector<uint32_t>>()) {
      const int64_t begin = std::exchange(end, end + size);
      const auto notes = file.tensors.find(Trainer::kNotes);
      if (notes == file.tensors.end() || notes->second.size() < end)
        throw Error("its inner folds' predictions are missing");
      record.predictions.push_back(Slice(notes->second, begin, end).ToVector<double>());
    }
    return record;
  } catch (const nlohmann::ordered_json::exception& error) {
    throw Error(error.what());
  }
}

void SaveFitter(const Fitter& fitter, const std::string& path, Metadata metadata) {
  std::vector<size_t> sizes;
  std::vector<double> notes;
  for (const std::vector<double>& values : fitter.record().predictions) {
    sizes.push_back(values.size());
    notes.insert(notes.end(), values.begin(), values.end());
  }
  metadata["rehearsals"] =
      nlohmann::ordered_json{{"finished", fitter.record().finished}, {"sizes", sizes}}.dump();
  fitter.trainer().SaveCheckpoint(path, std::move(metadata),
                                  FromVector(notes, {std::ssize(notes)}));
}

/// Runs `read`, and says what to do if the checkpoint is damaged.
template <class Read>
auto Guarded(const std::string& prefix, const Read& read) {
  try {
    return read();
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    throw InputError(Text(prefix, error.what(), "; remove the checkpoint to start again"));
  }
}

/// An epoch on a GPU can be as short as the writing of a checkpoint. So from the second epoch on,
/// checkpoints get only a small share of the time.
class CheckpointTimer {
 public:
  bool IsDue() {
    start_ = Clock::now();
    return saved_ < 2 || start_ >= due_;
  }

  void NoteSaved() {
    constexpr int kTimesAsLong = 50;
    ++saved_;
    due_ = start_ + kTimesAsLong * (Clock::now() - start_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_, due_;
  int64_t saved_ = 0;
};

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
  const bool exists = std::filesystem::exists(path_);
  if (exists && !resume)
    Place{path_}.Refuse(
        "an unfinished run is kept here; go on with --resume, or remove it to start again");
  if (resume && !exists)
    notices.Add("resume", "there is no ", EscapeControls(path_),
                ", so training starts from the beginning");
  ranks.RequireSameFile(path_);
  if (exists) saved_ = Guarded("", [&] { return LoadTensors(path_); });
  if (!lock_) return;
  running = this;
  for (const int number : HeldInterrupt::kSignals) std::signal(number, Interrupt);
}

Checkpoint::~Checkpoint() { running = nullptr; }

bool Checkpoint::IsOfEarlierFormat() const {
  return saved_ &&
         !(saved_->metadata.contains(kCheckpointKey) && saved_->metadata.at(kCheckpointKey) >= "4");
}

void Checkpoint::Resume(Fit& fit) {
  Fitter& fitter = fit.fitter();
  const bool is_current = !IsOfEarlierFormat();
  Guarded(path_ + ": ", [&] {
    const Fitter::Record record = is_current ? RecordOf(*saved_) : fitter.record();
    fitter.Resume(record, *saved_);
  });
  saved_->tensors.clear();
  notices_.Add(
      "resume", "resuming after epoch ", fitter.trainer().epoch(), " of ", fit.recipe().epochs,
      fitter.is_in_inner_folds() ? Text(", in inner fold ", fitter.record().finished + 1) : "",
      is_current
          ? ""
          : "; an earlier release began this run, so the data is not screened for leaks, and "
            "the model will neither be calibrated nor notice other data");
}

Checkpoint::Result Checkpoint::TrainAndSave(Setup& setup) {
  // A run of an earlier format ends as it would have then, with neither inner folds nor a profile.
  const bool is_current = !IsOfEarlierFormat();
  Recipe& recipe = setup.recipe;
  if (!is_current) recipe.calibrates = recipe.stops_survival = false;
  // Before format 5, a model was its network alone, and was trained in Float32 by default.
  const std::string format = !saved_      ? kCheckpointFormat
                             : is_current ? saved_->metadata[kCheckpointKey]
                                          : "2";
  if (format < "5") recipe.parts = Parts::Network;
  if (format < "5" && !recipe.chosen.precision) recipe.is_mixed = false;
  Fit fit(setup, notices_, saved_ ? &VariantOf(saved_->metadata, path_) : nullptr);
  const char* const variant = fit.variant().name;
  const std::string run =
      NameOfRun(setup.problem, ChecksumOf(setup, fit.fold(), is_current), fit.recipe());
  if (saved_ &&
      (saved_->metadata["run"] != run || (!recipe.variant.empty() && recipe.variant != variant)))
    Place{path_}.Refuse(
        "this checkpoint is of other data or other flags; repeat its command, or remove it to "
        "start again");
  if (saved_) Resume(fit);
  CheckpointTimer pace;
  const auto save = [&] {
    if (!lock_ || !pace.IsDue()) return;
    const HeldInterrupt held;
    SaveFitter(fit.fitter(), path_, {{kCheckpointKey, format}, {"recipe", variant}, {"run", run}});
    pace.NoteSaved();
  };
  try {
    Pipeline model = fit.Run(save);
    if (!is_current) model.profile.reset();
    if (lock_) {
      const HeldInterrupt held;
      SaveModel(model_, model);
      std::filesystem::remove(path_);
    }
    return {fit.loss(), fit.fitter().trainer().kept_epoch(), &fit.variant(),
            model.important_fields};
  } catch (const Diverged&) {
    if (lock_) std::filesystem::remove(path_);  // Resuming would only diverge again.
    throw;
  }
}

}  // namespace sheaf::mil

#include "mil/cli/checkpoint.h"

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

/// The recipe and a checksum of the data: of each bag's target and its features' summaries.
std::string NameOfRun(const Problem& problem, const Indices& bags, const Recipe& recipe) {
  uLong sum = 0;
  const auto add = [&](const auto* values, size_t count) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(values), count * sizeof(*values));
  };
  for (const int64_t bag : bags) {
    add(&problem.targets[bag], 1);
    add(problem.data.SummaryOf(bag).data(), problem.data.width());
  }
  const Architecture& architecture = recipe.architecture;
  return nlohmann::ordered_json::array(
             {sum, problem.task.classes, architecture.hidden, architecture.pools,
              architecture.dropout, architecture.centring, recipe.limits.bags, recipe.limits.rows,
              recipe.limits.sample, recipe.epochs, recipe.learning_rate, recipe.weight_decay,
              recipe.balance, recipe.seed})
      .dump();
}

/// The one that a signal would interrupt.
std::atomic<const Checkpoint*> running = nullptr;

}  // namespace

/// Checkpoints are replaced in one step, so the program can end wherever it is.
void Checkpoint::Interrupt(int number) {
  constexpr std::string_view kAdvice =
      "\nsheaf-mil: interrupted; to go on, repeat the command with --resume\n";
  if (const Checkpoint* self = running.exchange(nullptr)) {
    unlink(self->lock_.path().c_str());
    if (access(self->path_.c_str(), F_OK) == 0) {
      [[maybe_unused]] const auto written = write(STDERR_FILENO, kAdvice.data(), kAdvice.size());
    }
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

Checkpoint::Checkpoint(const std::string& model, bool resume)
    : lock_(model), model_(model), path_(PathFor(model)), exists_(std::filesystem::exists(path_)) {
  if (exists_ && !resume)
    Place{path_}.Refuse(
        "an unfinished run is kept here; go on with --resume, or remove it to start again");
  if (resume && !exists_)
    std::cerr << "there is no " << Inert(path_) << ", so training starts from the beginning\n";
  running = this;
  for (const int number : HeldInterrupt::kSignals) std::signal(number, Interrupt);
}

Checkpoint::~Checkpoint() { running = nullptr; }

double Checkpoint::TrainAndSave(const Problem& problem, const Recipe& recipe,
                                sheaf::Device device) const {
  const Indices bags = problem.data.CanonicalOrder();
  const std::string run = NameOfRun(problem, bags, recipe);
  Trainer trainer(problem, bags, recipe, device);
  if (exists_) {
    trainer.Resume(path_, run);
    std::cerr << "resuming after epoch " << trainer.epoch() << " of " << recipe.epochs << '\n';
  }
  Progress progress(std::cerr, "training",
                    1 - static_cast<double>(trainer.epoch()) / recipe.epochs);
  double loss = 0;
  while (!trainer.done()) {
    {
      const HeldInterrupt held;
      trainer.SaveCheckpoint(path_, run);
    }
    try {
      loss = trainer.RunEpoch([&](double share) { progress.Advance(share); });
    } catch (const Diverged&) {
      std::filesystem::remove(path_);  // Resuming would only diverge again.
      throw;
    }
  }
  const HeldInterrupt held;
  SaveModel(model_, trainer.model());
  std::filesystem::remove(path_);
  return loss;
}

}  // namespace mil

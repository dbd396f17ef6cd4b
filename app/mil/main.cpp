// sheaf-mil: runs a command, and turns its faults into exit codes.
#include <algorithm>
#include <iostream>
#include <thread>

#include "mil/flags.h"
#include "mil/launch/launch.h"
#include "mil/terminal.h"
#include "sheaf/mil/model/training.h"

namespace {

namespace mil = sheaf::mil;

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kBadInput = 3 };

/// Ranks divide the cores that they share, and only the first speaks.
void Join(const mil::Ranks& ranks) {
  if (!ranks.are_several()) return;
  const int cores = static_cast<int>(ranks.ShareOf(sheaf::CoreLimits()));
  sheaf::SetThreadCount(std::clamp(cores, 1, sheaf::ThreadCount()));
  if (ranks.is_first()) return;
  std::cout.setstate(std::ios::badbit);
  std::cerr.setstate(std::ios::badbit);
}

/// A rank that fails ends the job. Most faults are every rank's, so the first gets time to do that.
void GiveWay(const mil::Ranks& ranks) {
  if (ranks.is_first()) return;
  std::this_thread::sleep_for(std::chrono::seconds(3));
  std::cerr.clear();
}

ExitCode Run(int argc, char** argv, const mil::Ranks& ranks) {
  try {
    Join(ranks);
    if (!mil::RunCommandLine(argc, argv, ranks)) {
      GiveWay(ranks);
      return kBadUsage;
    }
    if (ranks.is_first() && !std::cout.flush())
      throw std::runtime_error("the results could not be written");
    return kSuccess;
  } catch (const std::exception& error) {
    GiveWay(ranks);
    std::cerr << mil::Text(
        "sheaf-mil: ", ranks.is_first() ? "" : mil::Text("rank ", ranks.rank, ": "),
        mil::MessageOf(error), '\n');
    if (dynamic_cast<const mil::Diverged*>(&error) != nullptr) return kFailure;
    return dynamic_cast<const mil::InputError*>(&error) != nullptr ? kBadInput : kFailure;
  }
}

}  // namespace

int main(int argc, char** argv) try {
  return Run(argc, argv, mil::Launched());
} catch (const std::exception& wrong_launcher) {
  std::cerr << mil::Text("sheaf-mil: ", mil::MessageOf(wrong_launcher), '\n');
  return kBadUsage;
}

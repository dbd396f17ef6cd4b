// sheaf-mil: runs a command, and turns its faults into exit codes.
#include <iostream>

#include "mil/cli/flags.h"
#include "mil/data/error.h"

namespace {

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kBadInput = 3 };

}  // namespace

int main(int argc, char** argv) {
  try {
    if (!mil::RunCommandLine(argc, argv)) return kBadUsage;
    if (!std::cout.flush()) throw std::runtime_error("the results could not be written");
    return kSuccess;
  } catch (const std::exception& error) {
    std::cerr << "sheaf-mil: " << mil::Inert(error.what()) << '\n';
    return dynamic_cast<const mil::InputError*>(&error) != nullptr ? kBadInput : kFailure;
  }
}

// The commands' flags and help.
#pragma once

#include <CLI/App.hpp>

#include "mil/cli/commands.h"

namespace mil {

/// Adds the commands to `app`. Parsing then fills `arguments`, runs a command and sets `results`.
void AddCommands(CLI::App& app, Arguments& arguments, Results& results);

}  // namespace mil

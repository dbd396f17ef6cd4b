// The flags that say how the data is read, and what its labels ask for.
#pragma once

#include "mil/commands.h"
#include "mil/values.h"

namespace sheaf::mil {

/// The file, and how it is written.
void AddInput(CLI::App& command, Arguments& arguments);

/// The same, with what only labelled bags have.
void AddLabelled(CLI::App& command, Arguments& arguments);

/// What a saved model would settle.
void AddTask(CLI::App& command, Arguments& arguments);

}  // namespace sheaf::mil

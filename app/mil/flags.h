// The commands' flags and help.
#pragma once

#include "sheaf/mil/base/ranks.h"

namespace sheaf::mil {

/// Runs the command that the arguments name. If they are wrong, says why and returns false.
bool RunCommandLine(int argc, char** argv, const Ranks& ranks);

}  // namespace sheaf::mil

// Checks of how the flags' values are written. The library checks their ranges.
#pragma once

#include <CLI/CLI.hpp>

namespace sheaf::mil {

/// Passes on one of `words`, given in any letter case.
CLI::Validator OneOf(const std::vector<std::string>& words);

/// Passes on a size such as 8G, 1.5GB or 500M in bytes.
CLI::Validator Bytes();

/// Has each flag of `command` refuse an empty value, which is most often a variable that was not
/// set, and read a whole number as a decimal one.
void CheckValues(CLI::App& command);

}  // namespace sheaf::mil

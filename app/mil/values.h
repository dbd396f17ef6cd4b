// Checks of the flags' values.
#pragma once

#include <CLI/CLI.hpp>

#include "sheaf/mil/jobs/settings.h"

namespace sheaf::mil {

/// Passes on one of `words`, given in any letter case.
CLI::Validator OneOf(const std::vector<std::string>& words);

/// As CLI::Range, which would let NaN through.
CLI::Validator Within(const Bounds<double>& bounds);

/// Passes on a whole number in its plain spelling. CLI11 itself would read 010 as 8, -1 as the
/// largest unsigned number, and anything larger as that too.
CLI::Validator Counting(uint64_t low, uint64_t high);
inline CLI::Validator Counting(const Bounds<int64_t>& bounds) {
  return Counting(bounds.low, bounds.high);
}

/// Passes on a size such as 8G, 1.5GB or 500M in bytes. A bare number other than 0 is too easily
/// meant in gigabytes.
CLI::Validator Bytes();

/// An empty value is most often a variable that was not set.
void RefuseEmptyValues(CLI::App& command);

}  // namespace sheaf::mil

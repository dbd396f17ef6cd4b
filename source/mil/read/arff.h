// Weka's relational ARFF: a line for each bag, with its id, its rows in one quoted value, and its
// class.
#pragma once

#include "sheaf/mil/data/cohort.h"
#include "sheaf/mil/read/options.h"

namespace sheaf::mil {

/// Whether the first line that is not a comment is `@relation`.
bool IsArff(const std::string& text);

Cohort ReadArff(const std::string& path, const std::string& text, const ReadOptions& options,
                Notices& notices);

}  // namespace sheaf::mil

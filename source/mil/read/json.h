// JSON and JSON Lines, with an object for each sample.
#pragma once

#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

/// The objects of a text, which follow each other or are the items of an array. Python's `NaN` is a
/// missing value. The fields of `skipped` records are not kept. The text is used up.
Branch ReadJson(const std::string& path, std::string& text,
                const std::vector<std::string>& skipped);

}  // namespace sheaf::mil

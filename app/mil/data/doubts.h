// Bags that can be used, but are probably not what the user meant.
#pragma once

#include "mil/data/dataset.h"

namespace mil {

/// A warning each for bags without rows, bags without values, bags with the same rows, and names of
/// bags, labels, groups or folds that differ only in their spelling.
std::vector<std::string> DoubtsAbout(const Dataset& data);

}  // namespace mil

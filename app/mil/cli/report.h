// A cross-validation as one HTML page, which loads nothing and runs nothing.
#pragma once

#include <ostream>

#include "mil/score/validation.h"

namespace mil {

/// `folds` must have been traced.
void WriteReport(std::ostream& out, const Problem& problem, const Recipe& recipe,
                 const std::vector<FoldResult>& folds, const std::vector<std::string>& warnings);

}  // namespace mil

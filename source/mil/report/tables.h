// The report's tables of scores.
#pragma once

#include "sheaf/mil/score/findings.h"

namespace sheaf::mil {

/// The scores overall, of each label, of the groups and of the strata, and the thresholds.
std::string ScoreTables(const Findings& findings);

/// Empty unless there is one task, with classes.
std::string ConfusionMatrix(const Findings& findings);

}  // namespace sheaf::mil

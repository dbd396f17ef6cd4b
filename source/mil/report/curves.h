// The report's charts.
#pragma once

#include "sheaf/mil/score/findings.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {

/// Of more classes, or of more labels, only the first are shown.
inline constexpr int64_t kMostShown = 30;

/// `fittings` must have been traced.
std::string LearningCurves(const std::vector<Fitting>& fittings);

/// ROC, precision-recall and calibration curves, predictions against amounts, or Kaplan-Meier
/// curves.
std::string OutcomeCharts(const Findings& findings);

}  // namespace sheaf::mil

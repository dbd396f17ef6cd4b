// What a command prints on stdout.
#pragma once

#include <nlohmann/json.hpp>
#include <ostream>

#include "sheaf/mil/score/findings.h"

namespace sheaf::mil {

using Results = nlohmann::ordered_json;

/// Each metric with its interval, and if it `has_folds` its deviations. Several tasks go under
/// `tasks`, the groups' scores under `by_group`, and the strata's under `by_column`.
Results ResultsOf(const Findings& findings, bool has_folds);

/// The few greatest, each under its path.
Results ResultsOf(const std::vector<Importance>& fields);

/// Where a task's results go among all.
Results& PartOf(Results& results, const std::string& task);

/// A list of each one's kind, its message as the terminal has it, and whether it is a warning.
Results ResultsOf(const Notices& notices);

/// As one line of JSON, or as a line for each value.
void Print(std::ostream& out, const Results& results, bool as_json);

/// A JSON array, written a bag at a time. A bag without a prediction has nulls. The first one
/// carries the notices, if there are any.
void PrintPredictions(std::ostream& out, const Cohort& data, const Tasks& tasks,
                      const std::vector<Prediction>& predictions,
                      const std::vector<double>& novelty, const Notices& notices);

}  // namespace sheaf::mil

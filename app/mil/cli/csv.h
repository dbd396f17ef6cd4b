// Predictions and instance scores as CSV.
#pragma once

#include <ostream>

#include "mil/score/validation.h"

namespace mil {

/// A name as a field that a spreadsheet shows and does not run: inert, quoted if need be, and with
/// an apostrophe before what would start a formula.
std::string CsvText(const std::string& name);

/// A row for each bag of `data`, with its label if `outcomes` has targets. An empty prediction
/// gives empty cells.
void WritePredictions(std::ostream& out, const Dataset& data, const Task& task,
                      const Outcomes& outcomes);

/// A row for each repeat and bag.
void WriteFoldPredictions(std::ostream& out, const Problem& problem,
                          const std::vector<FoldResult>& folds);

/// Writes the header, and returns what writes a bag's instances.
std::function<void(const std::vector<InstanceScore>&)> InstanceWriter(std::ostream& out,
                                                                      const Dataset& data,
                                                                      const Model& model);

}  // namespace mil

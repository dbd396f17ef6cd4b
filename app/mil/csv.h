// Predictions and instance scores as CSV. Of several tasks, each has its name in its columns'.
#pragma once

#include <ostream>

#include "sheaf/mil/score/validation.h"

namespace sheaf::mil {

/// A name as a field that a spreadsheet shows and does not run: inert, quoted if need be, and with
/// an apostrophe before what would start a formula.
std::string CsvText(const std::string& name);

/// A row for each bag of `data`, with its labels if they were read, and its novelty unless there
/// are none. An empty prediction gives empty cells.
void WritePredictions(std::ostream& out, const Cohort& data, const Tasks& tasks,
                      const std::vector<Prediction>& predictions,
                      const std::vector<double>& novelty);

/// A row for each repeat and bag, and each fold that scored it.
void WriteFoldPredictions(std::ostream& out, const Problem& problem, const Validation& validation);

/// A row for each of the `reasons` of each of `bags`. Those of a cross-validation have a `fold`.
void WriteReasons(std::ostream& out, const Cohort& data, const Indices& bags,
                  const std::vector<std::vector<Reason>>& reasons, int64_t repeat,
                  const std::optional<std::string>& fold);

class InstanceWriter {
 public:
  /// Writes the header. With `has_folds`, each row says its repeat and its fold.
  InstanceWriter(std::ostream& out, const Cohort& data, const Tasks& tasks, bool has_attention,
                 bool has_folds);

  void Write(const Explanation& explanation, int64_t repeat = 0,
             const std::string& fold = "") const;

 private:
  std::ostream& out_;
  const Cohort& data_;
  const Tasks& tasks_;
  bool has_attention_, has_folds_, has_sources_;
};

}  // namespace sheaf::mil

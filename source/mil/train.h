// Training and cross-validation. The same data, options and device give the same bits, and the
// model or the scores that sheaf-mil gives.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sheaf/mil/model.h"

namespace sheaf::mil {

/// Trains on all the bags that have rows, or on those that a file's split marks for training. The
/// model is on the device that trained it.
Model Train(const Dataset& data, const TrainOptions& options = {}, const RunOptions& run = {});

/// The predictions of one fold's model for the bags that it had not seen.
struct FoldResult {
  std::string name;
  int64_t repeat = 0;
  std::vector<int64_t> bags;  ///< Their positions in the Dataset.
  XTensor predictions;        ///< A row for each, as in Predictions::values.
};

/// The outcome of CrossValidate. It holds on to the bags and to the first repeat's models, for the
/// report.
class CrossValidation {
 public:
  /// The means over the tasks, and then if there are several each one's scores.
  const std::vector<Estimate>& scores() const;
  /// One of those, such as `auc`.
  const Estimate& score(std::string_view name, std::string_view task = "") const;

  /// The main scores of ridge on aggregates alone, on the same folds.
  const std::vector<Comparison>& baseline() const;
  /// The same for ridge on the bags' own fields, so that a gain is what their instances and
  /// lists add. It is empty unless they have both.
  const std::vector<Comparison>& fields_alone() const;
  /// As for a Model, but among the held-out predictions.
  const std::vector<Importance>& important_fields() const;
  /// For each sample in the Dataset, at most `count` reasons for each task, as in
  /// Predictions::reasons. They are those of the first model that held the sample out.
  std::vector<std::vector<Reason>> Reasons(int64_t count) const;

  const std::vector<Task>& tasks() const;
  /// Of all the bags in the Dataset.
  const std::vector<std::string>& names() const;
  /// Those of each repeat in turn.
  std::vector<FoldResult> folds() const;
  std::vector<Notice> notices() const;

  /// Writes one HTML page with the scores, the curves, the worst mistakes and the top instances.
  void SaveReport(const std::filesystem::path& path) const;

 private:
  friend CrossValidation CrossValidate(const Dataset&, const TrainOptions&, const FoldOptions&,
                                       const RunOptions&);
  struct State;

  explicit CrossValidation(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Predicts each fold with a model that was trained, scaled and calibrated on the others.
CrossValidation CrossValidate(const Dataset& data, const TrainOptions& options = {},
                              const FoldOptions& folds = {}, const RunOptions& run = {});

}  // namespace sheaf::mil

// How good some predictions are.
#pragma once

#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

/// The predictions that one model made for bags that it had not seen.
struct Trial {
  /// Gives all the bags the thresholds of the model's `tasks`, if they have any.
  void SetThresholds(const Tasks& tasks);
  /// Adds the prediction at position `i` of another.
  void Add(const Trial& other, size_t i);
  Threshold ThresholdOf(size_t i, size_t task) const {
    return thresholds.empty() ? Threshold() : thresholds[i][task];
  }

  int64_t repeat = 0;
  Indices bags;
  std::vector<Prediction> predictions;
  Indices training = {};  ///< The model's, if they are among the same data.
  std::vector<std::vector<Threshold>> thresholds = {};  ///< For each bag and task, or empty.
};

/// All their predictions, and all their training bags, end to end.
Trial Pooled(std::span<const Trial> trials);

/// One for each repeat, from `trials` that are the folds of each repeat in turn.
std::vector<Trial> Repeats(std::span<const Trial> trials);

/// One task's predictions, each with the target that it should have met.
struct Outcomes {
  int64_t size() const { return std::ssize(targets); }
  int64_t CallOf(int64_t i) const {
    return Called(predictions[i], thresholds.empty() ? Threshold() : thresholds[i]);
  }

  std::vector<Prediction> predictions;
  std::vector<double> targets;
  std::vector<bool> events = {};  ///< For survival.
  std::vector<Threshold> thresholds = {};
};

/// A bag may be in the trial several times.
Outcomes OutcomesOf(const Problem& problem, size_t task, const Trial& trial);

struct Metric {
  std::string name;
  double value = 0;  ///< NaN where it is not defined, as AUC is for bags of one class.
};

/// How many bags have at least some score: those of other classes, and those of the class.
struct Calls {
  double wrong = 0;
  double right = 0;
};

/// Sorts outcomes once, to measure them with any weights.
class Scorer {
 public:
  Scorer(const Task& task, Outcomes outcomes);

  /// Accuracy, balanced accuracy, AUC, average precision, sensitivity and specificity; RMSE and R2;
  /// or the C-index. Each outcome counts its weight's number of times, or without weights once.
  std::vector<Metric> Measure(std::vector<double> weights = {}) const;

  /// The calls of one class, from none, at each distinct score from the highest.
  std::vector<Calls> Curve(int64_t positive, const std::vector<double>& weights = {}) const;

 private:
  std::vector<Metric> MeasureClasses(const std::vector<double>& weights) const;
  std::vector<Metric> MeasureRegression(const std::vector<double>& weights) const;
  double Concordance(const std::vector<double>& weights) const;

  int64_t classes_;
  Outcomes outcomes_;
  Indices truths_, guesses_;
  std::vector<Indices> by_score_;  ///< From the highest, for each output that is scored.
  Indices by_time_;                ///< From the longest, and of equal ones the censored first.
};

/// Among the first `classes`, how often each was predicted for each true one.
std::vector<Indices> Confusion(int64_t classes, const Outcomes& outcomes);

/// The mean and the sample deviation of the values that are not NaN; NaN if there are too few.
double Mean(const std::vector<double>& values);
double Deviation(const std::vector<double>& values);

}  // namespace sheaf::mil

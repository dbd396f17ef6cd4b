// How good some predictions are.
#pragma once

#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

/// One task's predictions, each with the target that it should have met.
struct Outcomes {
  int64_t size() const { return std::ssize(targets); }

  std::vector<Prediction> predictions;
  std::vector<double> targets;
  std::vector<bool> events = {};  ///< For survival.
};

/// `predictions` are for `bags`, among which one may be several times.
Outcomes OutcomesOf(const Problem& problem, size_t task, const Indices& bags,
                    const std::vector<Prediction>& predictions);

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

/// Kaplan and Meier's estimate of survival among `some` outcomes: 1 at time 0, and its value after
/// each of their times.
std::vector<std::pair<double, double>> KaplanMeier(const Outcomes& outcomes, Indices some);

/// The mean and the sample deviation of the values that are not NaN; NaN if there are too few.
double Mean(const std::vector<double>& values);
double Deviation(const std::vector<double>& values);

}  // namespace sheaf::mil

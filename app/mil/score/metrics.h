// How good some predictions are.
#pragma once

#include "mil/model/predict.h"

namespace mil {

/// Predictions, each with the target that it should have met.
struct Outcomes {
  void Add(Prediction prediction, double target) {
    predictions.push_back(std::move(prediction));
    targets.push_back(target);
  }

  std::vector<Prediction> predictions;
  std::vector<double> targets;
};

struct Metric {
  std::string name;
  double value = 0;  ///< NaN where it is not defined, as AUC is for bags of one class.
};

/// Accuracy, balanced accuracy and AUC, or for a regression RMSE and R2.
std::vector<Metric> Measure(const Task& task, const Outcomes& outcomes);

struct RocPoint {
  double false_positives = 0;  ///< As a share of the other classes' bags.
  double true_positives = 0;
};

/// The curve of one class against the others; empty unless there are bags of both.
std::vector<RocPoint> Roc(const Outcomes& outcomes, int64_t positive);

/// Among the first `classes`, how often each was predicted for each true one.
std::vector<Indices> Confusion(int64_t classes, const Outcomes& outcomes);

/// The mean and the sample deviation of the values that are not NaN; NaN if there are too few.
double Mean(const std::vector<double>& values);
double Deviation(const std::vector<double>& values);

}  // namespace mil

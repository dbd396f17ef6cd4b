// How sure the ROC curve and the calibration of one class are.
#pragma once

#include "sheaf/mil/score/bootstrap.h"

namespace sheaf::mil {

/// A point of a curve, with the 95% interval of its `y`. That is NaN without a bootstrap.
struct BandedPoint {
  double x = 0, y = 0, low = NAN, high = NAN;
};

/// The predictions of one class against the rest, over all the repeats.
class OneClass {
 public:
  OneClass(const Problem& problem, size_t task, int64_t positive, const Trial& all,
           const Resampler& resampler);

  std::vector<Calls> Curve() const { return scorer_.Curve(positive_); }

  /// The true positive rate at each hundredth of the false positive rate. The band holds point by
  /// point, and is empty without a bootstrap.
  std::vector<BandedPoint> RocBand() const;

  /// For up to ten bins with even shares of the predictions: their mean, and the share of their
  /// bags that are of the class.
  std::vector<BandedPoint> Reliability() const;

  /// The mean squared error of the probabilities.
  double Brier() const;

 private:
  using Values = std::vector<double>;

  /// Gives each point the `y` that `measure` finds from a weight for each prediction, and its
  /// interval. A point rests on the predictions that its list of `supports` names, or the last
  /// list.
  void Fill(std::vector<BandedPoint>& points, const std::function<Values(const Values&)>& measure,
            const std::vector<Indices>& supports) const;

  const Cohort& data_;
  const Resampler& resampler_;
  int64_t positive_;
  Indices bags_;
  Values probabilities_, truths_;
  Scorer scorer_;
};

}  // namespace sheaf::mil

// Many penalised linear models of one design, fitted at once by conjugate gradients. Each step
// takes two products with the design, so the time is linear in the bags and in the regressors.
#pragma once

#include "sheaf/mil/ridge/likelihood.h"
#include "sheaf/mil/ridge/regressors.h"

namespace sheaf::mil {

/// A design on a device, as a matrix `[bags, regressors]`.
class DesignMatrix {
 public:
  DesignMatrix(const Design& design, int64_t regressors, Device device);

  int64_t bags() const { return dense_.dim(0); }
  Device device() const { return dense_.device(); }
  /// Each regressor's variance, or for a term its mean square.
  const XTensor& variances() const { return variances_; }

  XTensor Times(const XTensor& weights) const;
  XTensor TransposedTimes(const XTensor& slopes) const;

 private:
  XTensor dense_, variances_;
  XTensor weights_;  ///< Of the terms, if there are any.
  Segments by_bag_, by_term_;
};

/// One task's model of some of the design's bags.
struct LinearFit {
  int64_t outputs() const { return std::ssize(likelihood.usual()); }

  Likelihood likelihood;
  Indices rows;
};

/// A fit's answer is its usual one plus its unit times the product of the design with its columns
/// of the weights. It refers to its arguments.
class Descent {
 public:
  /// The weights start at 0, and their prior deviations are in proportion to `deviations`, which is
  /// `[regressors, columns]`. The first regressor is the constant.
  Descent(const DesignMatrix& design, const std::vector<LinearFit>& fits, XTensor deviations);

  /// Goes on to the likeliest weights where the prior deviations are multiplied by `scale`.
  void Solve(double scale);

  /// `[regressors, columns]`.
  XTensor weights() const { return values_ * scales_; }

 private:
  struct State {
    int64_t first;  ///< Its column.
    TaskAnswers answers;
    Likelihood::Slopes slopes = {};
    double loss = 0;
  };

  XTensor Gradient() const;
  /// Each fit's sum of its columns of `x`.
  std::vector<double> SumsOf(const XTensor& x) const;
  /// A row with each fit's value in its columns.
  XTensor RowOf(const std::vector<double>& values) const;
  /// Takes Newton's step along a fit's direction, or a shorter one, and returns its length.
  double Step(size_t fit, const XTensor& changes, double slope, double across, double length);

  const DesignMatrix& design_;
  const std::vector<LinearFit>& fits_;
  XTensor deviations_, scales_;
  XTensor values_;  ///< The weights in their prior deviations.
  std::vector<State> states_;
};

}  // namespace sheaf::mil

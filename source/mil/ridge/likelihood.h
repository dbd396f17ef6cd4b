// How well answers fit one task's labels. An answer is the logits, a value or a risk.
#pragma once

#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// Each of some bags' outputs for one task, end to end.
using TaskAnswers = std::vector<double>;

/// Cross-entropy, half the squared error in deviations, or Cox's loss with Breslow's ties.
class Likelihood {
 public:
  struct Slopes {
    std::vector<double> first, second;  ///< The gradient, and what Curvature needs.
  };

  /// With `balance`, each class weighs the same among the `bags`.
  Likelihood(const Problem& problem, size_t task, const Indices& bags, bool balance);

  /// The best answer that is the same for every bag.
  const std::vector<double>& usual() const { return usual_; }
  /// A regression's deviation, and otherwise 1.
  double unit() const { return unit_; }

  /// The sum over the bags.
  double Loss(std::span<const double> answers, Slopes& slopes) const;
  /// Its second derivative along a `change` of the answers; for Cox's loss, a bound.
  double Curvature(const Slopes& slopes, std::span<const double> change) const;

 private:
  double OfClasses(std::span<const double> answers, Slopes& slopes) const;
  double OfSurvival(std::span<const double> answers, Slopes& slopes) const;

  std::vector<double> targets_, usual_;
  std::vector<double> weights_;  ///< Of a bag of each class.
  double unit_ = 1;
  std::vector<bool> events_;
  Indices latest_first_;
};

/// The logarithm of the likelihood of what several models said of bags that they did not see.
class HeldOutLikelihood {
 public:
  /// Each model has its own of the `parts`.
  HeldOutLikelihood(const Problem& problem, size_t task, const std::vector<Indices>& parts,
                    bool balance);

  /// The answers are the parts' in turn. Their distances from the usual ones are multiplied by
  /// `scale`. It is halved, since each bag also trains the other parts' models, and it is less
  /// again where bags are in groups, whose errors are alike.
  double operator()(const TaskAnswers& answers, double scale = 1) const;

  /// The posterior mean of the share of `second` in a mix of the two, whatever the mix's scale. Its
  /// prior is even, or with some `doubt` in proportion to that power of the other's share.
  double ShareOf(const TaskAnswers& first, const TaskAnswers& second, double doubt = 0) const;

 private:
  bool is_regression_;
  double weight_ = 0.5;
  std::vector<Likelihood> parts_;
  Indices sizes_;
};

/// `(1 - share) * first + share * second`.
std::vector<double> Mixed(std::vector<double> first, const std::vector<double>& second,
                          double share);

}  // namespace sheaf::mil

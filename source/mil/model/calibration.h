// Bringing a network's answers to the scale at which they hold for new bags.
#pragma once

#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// Turns each logit, regression value or risk `x` of a task into `scale * x + shift`.
struct Calibration {
  /// One that changes nothing.
  static Calibration None(const Tasks& tasks);

  std::vector<double> scales;  ///< For each task. They are positive, so bags keep their order.
  std::vector<double> shifts;  ///< For each output.
};

/// What a model that was trained on some bags said of others.
struct HeldOut {
  const Indices& training;
  const Indices& bags;
  /// For each of `bags` in turn, its prediction: probabilities, values or a risk.
  std::span<const double> predictions;
};

/// For a model of the `training` bags, from models of parts of them. Where the features say nothing
/// it answers with the classes' shares of the `population`, or with `balance` of an even mix.
Calibration FitCalibration(const Problem& problem, std::span<const HeldOut> parts,
                           const Indices& training, const Indices& population, bool balance);

/// The logarithm of Cox's partial likelihood of the risks, within each part.
double CoxLikelihood(const Problem& problem, std::span<const HeldOut> parts);

}  // namespace sheaf::mil

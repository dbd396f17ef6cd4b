// A model's two parts, weighed by what they said of the inner folds' bags.
#pragma once

#include "sheaf/mil/model/predict.h"
#include "sheaf/mil/model/recipe.h"
#include "sheaf/mil/score/folds.h"

namespace sheaf::mil {

/// One model's training bags, and their inner folds.
struct InnerFolds {
  /// The `predictions` are those for each inner fold's bags, end to end.
  std::vector<HeldOut> PartsOf(std::span<const double> predictions) const;
  /// None, unless the recipe calibrates and there are predictions.
  Calibration Calibrate(std::span<const double> predictions) const;

  const Problem& problem;
  const Recipe& recipe;
  const Indices& training;
  const std::vector<Fold>& inner;
  const Indices& population;  ///< As for FitCalibration.
};

/// The ridge model by itself, calibrated.
struct Baseline {
  /// As Predict gives them. Every rank of the `team` takes part.
  std::vector<Prediction> Predict(const Problem& problem, const Ranks& team,
                                  const Indices& bags) const;

  Coding coding;
  Ridge ridge;
  std::vector<TaskAnswers> held_out;  ///< For each task.
};

/// Unless it has `lists`, it sees only the bags' own fields. It calls `check` now and then.
Baseline FitBaseline(const InnerFolds& bags, const Workplace& workplace, bool lists,
                     const std::function<void()>& check);

/// What the whole model would have said of the inner folds' bags, before its last `calibration`.
struct Blended {
  std::vector<double> predictions;
  Calibration calibration;
};

/// Adds the baseline to a `model` whose network is calibrated, and had made those `predictions`
/// before that.
Blended Blend(const InnerFolds& bags, const Baseline& baseline, std::span<const double> predictions,
              Pipeline& model);

}  // namespace sheaf::mil

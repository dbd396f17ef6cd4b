// The job of predicting new bags with a trained model, or of scoring it on them.
#pragma once

#include "sheaf/mil/jobs/job.h"
#include "sheaf/mil/score/estimates.h"

namespace sheaf::mil {

struct Inference {
  /// Reads the bags, with their labels if it `scores` them, and refuses those that do not suit the
  /// model. Then it predicts them.
  Inference(const Pipeline& trained, const Dataset& bags, const PredictOptions& options,
            bool scores, const Job& job, const Explain& explain = {});
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;

  /// Only one rank need call it.
  std::vector<Estimate> Scores(const PredictOptions& options, Notices& notices) const;

  Cohort data;
  Workplace workplace;
  Pipeline model;  ///< On the workplace's device.
  std::optional<Problem> problem;
  Trial trial;                          ///< Of the bags with rows.
  std::vector<Prediction> predictions;  ///< For every bag; empty for one without rows.
  std::vector<double> novelty;          ///< For every bag, if the model has a profile.
};

}  // namespace sheaf::mil

// How features and regression targets are brought to the network's scale.
#pragma once

#include "mil/data/task.h"

namespace mil {

/// Fitted on the training bags alone.
struct Scaling {
  /// A wild value then cannot swamp its row's other features.
  static constexpr float kLimit = 3;

  /// Writes a row in standard units, held within kLimit. A missing value, and a feature that
  /// was constant in training, become 0.
  void Apply(const float* row, float* scaled) const;

  std::vector<float> mean;
  std::vector<float> scale;  ///< 1 over the deviation.
  double target_mean = 0;
  double target_deviation = 1;
};

Scaling FitScaling(const Problem& problem, const Indices& bags);

}  // namespace mil

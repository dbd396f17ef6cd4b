// How features and regression targets are brought to the network's scale.
#pragma once

#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/data/task.h"

namespace sheaf::mil {

/// How outlying values of a feature are treated, so that a wild value cannot swamp its row's
/// others.
enum class Extremes {
  Compress,  ///< Beyond 2.5 deviations, it grows by the logarithm of 1 plus its excess.
  Clip,      ///< At 3 deviations.
  Keep
};

inline constexpr std::array kExtremesNames = {"compress", "clip", "keep"};

std::optional<Extremes> ExtremesNamed(std::string_view name);

/// Fitted on the training bags alone.
struct Scaling {
  /// An output stands for `mean + deviation * output`.
  struct Target {
    double mean = 0;
    double deviation = 1;
  };

  std::vector<float> mean;
  std::vector<float> scale;  ///< 1 over the deviation.
  Extremes extremes = Extremes::Compress;
  std::vector<Target> targets;  ///< For each task.
};

Scaling FitScaling(const Problem& problem, const Ranks& team, const Indices& bags,
                   Extremes extremes);

}  // namespace sheaf::mil

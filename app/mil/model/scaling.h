// How features and regression targets are brought to the network's scale.
#pragma once

#include "mil/data/task.h"

namespace mil {

/// What becomes of a feature far from its mean, so that a wild value cannot swamp its row's others.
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

Scaling FitScaling(const Problem& problem, const Indices& bags, Extremes extremes);

/// A Scaling at work on a device.
class Scaler {
 public:
  Scaler(const Scaling& scaling, bool meets_missing, sheaf::Device device);

  /// Writes `rows`, of any floating-point type, to `out` in standard units. A
  /// missing value, and a feature that was constant in training, become 0.
  void Apply(const sheaf::XTensor& rows, const sheaf::XTensor& out) const;

 private:
  sheaf::XTensor Tamed(const sheaf::XTensor& x) const;

  sheaf::XTensor mean_, scale_;
  Extremes extremes_;
  bool meets_nan_;
};

}  // namespace mil

// Instances' scores, drawn at their coordinates.
#pragma once

#include <array>

#include "sheaf/mil/model/predict.h"

namespace sheaf::mil {

/// A picture of one source's scores for one task. Each instance is a square as wide as a
/// patch; x goes right and y down, and where squares overlap the higher shows.
struct HeatMap {
  static constexpr int kLevels = 255;
  using Colour = std::array<uint8_t, 3>;

  /// White for level 0, which is no instance; then from blue through pale yellow to red.
  static Colour ColourOf(int level);

  const Source* source;
  size_t task;
  int width = 0, height = 0;
  std::vector<uint8_t> levels = {};  ///< Row by row.
};

struct HeatMapSize {
  int instance = 8;    ///< The pixels along an instance,
  int longest = 4096;  ///< unless a side would then have more than these.
};

/// For each task, and each of a bag's sources with coordinates. A level is the logistic function
/// of a score, which for a regression is in the labels' deviations from their mean.
std::vector<HeatMap> HeatMapsOf(const Cohort& data, const Pipeline& model,
                                const Explanation& explanation, const HeatMapSize& size = {});

}  // namespace sheaf::mil

// Instances' scores, drawn at their coordinates.
#pragma once

#include <array>

#include "sheaf/mil/report/slide.h"

namespace sheaf::mil {

/// A picture of one source's scores for one task. Each instance is a square as wide as a
/// patch; x goes right and y down, and where squares overlap the higher shows.
struct HeatMap {
  static constexpr int kLevels = 255;
  using Colour = std::array<uint8_t, 3>;

  /// White for level 0, which is no instance; then from blue through pale yellow to red.
  static Colour ColourOf(int level);
  /// From 1 to kLevels, as the logistic function of the score.
  static uint8_t LevelOf(double score);

  int width = 0, height = 0;
  std::vector<uint8_t> levels = {};  ///< Row by row.
};

struct HeatMapSize {
  int instance = 8;    ///< The pixels along an instance,
  int longest = 4096;  ///< unless a side would then have more than these.
};

/// Each instance's level for a task. A regression's score is taken in the labels' deviations from
/// their mean.
std::vector<uint8_t> LevelsOf(const Pipeline& model, const Explanation& explanation, size_t task);

HeatMap HeatMapOf(const Slide& slide, const std::vector<uint8_t>& levels,
                  const HeatMapSize& size = {});

}  // namespace sheaf::mil

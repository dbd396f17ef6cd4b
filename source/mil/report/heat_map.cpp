#include "sheaf/mil/report/heat_map.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sheaf::mil {

HeatMap::Colour HeatMap::ColourOf(int level) {
  constexpr std::array<Colour, 5> kStops = {
      {{49, 84, 160}, {140, 190, 218}, {250, 240, 180}, {244, 130, 76}, {165, 0, 38}}};
  if (level == 0) return {255, 255, 255};
  const double at = 4.0 * (level - 1) / (kLevels - 1);
  const int stop = std::min(static_cast<int>(at), 3);
  Colour colour = {};
  for (const int c : {0, 1, 2})
    colour[c] = static_cast<uint8_t>(
        std::lround(std::lerp(kStops[stop][c], kStops[stop + 1][c], at - stop)));
  return colour;
}

uint8_t HeatMap::LevelOf(double score) {
  return static_cast<uint8_t>(1 + std::lround((kLevels - 1) / (1 + std::exp(-score))));
}

std::vector<uint8_t> LevelsOf(const Pipeline& model, const Explanation& explanation, size_t task) {
  const Scaling::Target unit = model.scaling.targets[task];
  const double centre = model.tasks[task].is_regression() ? unit.mean : 0;
  std::vector<uint8_t> levels;
  for (const float score : explanation.scores[task].values)
    levels.push_back(HeatMap::LevelOf((score - centre) / unit.deviation));
  return levels;
}

HeatMap HeatMapOf(const Slide& slide, const std::vector<uint8_t>& levels, const HeatMapSize& size) {
  Point origin = {}, span = {};
  for (const int axis : {0, 1}) {
    const auto [low, high] =
        std::ranges::minmax(slide.points, {}, [axis](const Point& point) { return point[axis]; });
    origin[axis] = low[axis];
    span[axis] = high[axis] - low[axis];
  }
  const double pixel = std::max({slide.step / size.instance,
                                 (std::max(span[0], span[1]) + slide.step) / size.longest,
                                 std::numeric_limits<double>::min()});
  const auto extent = [&](double offset) {
    const auto first = static_cast<int>(std::lround(offset / pixel));
    return std::pair(
        first, std::max(first + 1, static_cast<int>(std::lround((offset + slide.step) / pixel))));
  };
  HeatMap map{extent(span[0]).second, extent(span[1]).second};
  map.levels.resize(static_cast<size_t>(map.width) * map.height);
  for (size_t i = 0; i < slide.points.size(); ++i) {
    const auto [left, right] = extent(slide.points[i][0] - origin[0]);
    const auto [top, bottom] = extent(slide.points[i][1] - origin[1]);
    for (int y = top; y < bottom; ++y) {
      for (uint8_t& level : std::span(map.levels).subspan(y * map.width + left, right - left))
        level = std::max(level, levels[slide.instances[i]]);
    }
  }
  return map;
}

}  // namespace sheaf::mil

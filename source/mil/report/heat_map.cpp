#include "sheaf/mil/report/heat_map.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "sheaf/mil/report/spacing.h"

namespace sheaf::mil {
namespace {

/// Where a source's instances are in a picture.
class Canvas {
 public:
  Canvas(const XTensor& coords, double patch, const HeatMapSize& size) {
    for (int64_t i = 0; i < coords.dim(0); ++i) {
      const double* at = coords.data<double>() + i * coords.dim(1);
      // They are quartered so that no distance overflows.
      if (!std::isfinite(at[0]) || !std::isfinite(at[1])) continue;
      points_.push_back({at[0] / 4, at[1] / 4});
      instances_.push_back(i);
    }
    if (points_.empty()) return;
    Point span = {};
    for (const int axis : {0, 1}) {
      const auto [low, high] =
          std::ranges::minmax(points_, {}, [axis](const Point& point) { return point[axis]; });
      origin_[axis] = low[axis];
      span[axis] = high[axis] - low[axis];
    }
    const double longest = std::max(span[0], span[1]);
    step_ = StepOf(points_, 1.0 / 4);
    // Patches that overlap are drawn at their step, so that each shows.
    if (patch > 0) step_ = std::min(step_, patch / 4);
    pixel_ = std::max({step_ / size.instance, (longest + step_) / size.longest,
                       std::numeric_limits<double>::min()});
    for (const int axis : {0, 1}) sides_[axis] = Extent(span[axis]).second;
  }

  bool empty() const { return points_.empty(); }

  void Draw(const std::function<int(int64_t)>& level_of, HeatMap& map) const {
    map.width = sides_[0];
    map.height = sides_[1];
    map.levels.assign(static_cast<size_t>(map.width) * map.height, 0);
    for (size_t i = 0; i < points_.size(); ++i) {
      const auto level = static_cast<uint8_t>(level_of(instances_[i]));
      const auto [left, right] = Extent(points_[i][0] - origin_[0]);
      const auto [top, bottom] = Extent(points_[i][1] - origin_[1]);
      for (int y = top; y < bottom; ++y) {
        for (uint8_t& pixel : std::span(map.levels).subspan(y * map.width + left, right - left))
          pixel = std::max(pixel, level);
      }
    }
  }

 private:
  std::pair<int, int> Extent(double offset) const {
    const auto first = static_cast<int>(std::lround(offset / pixel_));
    return {first, std::max(first + 1, static_cast<int>(std::lround((offset + step_) / pixel_)))};
  }

  std::vector<Point> points_;
  Indices instances_;
  Point origin_ = {};
  std::array<int, 2> sides_ = {};
  double step_ = 0, pixel_ = 0;
};

}  // namespace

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

std::vector<HeatMap> HeatMapsOf(const Cohort& data, const Pipeline& model,
                                const Explanation& explanation, const HeatMapSize& size) {
  const std::vector<Source>& sources = data.bags[explanation.bag].sources;
  std::vector<HeatMap> maps;
  for (int64_t s = 0, first = 0; s < std::ssize(explanation.coords); first += sources[s++].size) {
    if (!explanation.coords[s].defined()) continue;
    const Canvas canvas(explanation.coords[s], sources[s].patch, size);
    for (size_t task = 0; task < explanation.scores.size() && !canvas.empty(); ++task) {
      const Scaling::Target unit = model.scaling.targets[task];
      canvas.Draw(
          [&](int64_t i) {
            const double score = (explanation.scores[task].values[first + i] -
                                  (model.tasks[task].is_regression() ? unit.mean : 0)) /
                                 unit.deviation;
            return 1 +
                   static_cast<int>(std::lround((HeatMap::kLevels - 1) / (1 + std::exp(-score))));
          },
          maps.emplace_back(HeatMap{&sources[s], task}));
    }
  }
  return maps;
}

}  // namespace sheaf::mil

#include "sheaf/mil/report/spacing.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sheaf::mil {
namespace {

/// So many points are asked where their nearest neighbour is.
constexpr size_t kProbes = 200;
/// An offset is on a grid if it is this near to a whole number of steps, and the points are if this
/// share of their offsets is. By chance, a quarter fit a grid of twice the step.
constexpr double kSlack = 0.05, kOnGrid = 0.6;
/// The most steps that neighbours may usually be apart, and the most if a fine grid is in doubt.
constexpr int kMostSteps = 64, kMostStepsInDoubt = 5;

double LongerOf(const Point& offset) { return std::max(offset[0], offset[1]); }

/// How far some points are from their nearest neighbours, along each axis. A neighbour is nearly
/// always in the same piece of tissue.
std::vector<Point> OffsetsOf(const std::vector<Point>& points) {
  const size_t probes = std::min(points.size(), kProbes);
  std::vector<Point> offsets;
  for (size_t probe = 0; probe < probes; ++probe) {
    // The golden ratio keeps the probes from falling in step with the rows.
    const double share = std::fmod(static_cast<double>(probe) * std::numbers::phi, 1);
    const Point& from =
        points[probes == points.size()
                   ? probe
                   : static_cast<size_t>(share * static_cast<double>(points.size()))];
    Point nearest = {};
    double least = INFINITY;
    for (const Point& to : points) {
      const Point offset = {std::abs(to[0] - from[0]), std::abs(to[1] - from[1])};
      if (const double distance = offset[0] + offset[1]; distance < least && distance > 0) {
        least = distance;
        nearest = offset;
      }
    }
    if (std::isfinite(least)) offsets.push_back(nearest);
  }
  return offsets;
}

}  // namespace

double StepOf(const std::vector<Point>& points, double unit) {
  std::vector<Point> offsets = OffsetsOf(points);
  if (offsets.empty()) return unit;
  const auto middle = offsets.begin() + (std::ssize(offsets) - 1) / 2;
  std::ranges::nth_element(offsets, middle, {}, LongerOf);
  const double usual = LongerOf(*middle);
  const auto holds_for_most = [&](const auto& holds) {
    return static_cast<double>(std::ranges::count_if(offsets, holds)) >=
           kOnGrid * static_cast<double>(offsets.size());
  };
  // Evenly spaced points, as in a honeycomb, fit some fine grid by chance, and whole coordinates
  // always fit that of their unit.
  const bool is_even = holds_for_most(
      [&](const Point& offset) { return std::abs(LongerOf(offset) / usual - 1) < 0.2; });
  for (int steps = 1; steps <= kMostSteps; ++steps) {
    const double step = usual / steps;
    if (steps > kMostStepsInDoubt && (is_even || step < 1.5 * unit)) break;
    const auto is_whole = [&](double length) {
      return std::abs(std::remainder(length / step, 1)) < kSlack;
    };
    if (holds_for_most([&](const Point& offset) { return std::ranges::all_of(offset, is_whole); }))
      return step;
  }
  return usual;
}

}  // namespace sheaf::mil

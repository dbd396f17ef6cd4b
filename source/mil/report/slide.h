// Where a bag's instances lie.
#pragma once

#include "sheaf/mil/model/predict.h"
#include "sheaf/mil/report/spacing.h"

namespace sheaf::mil {

/// Those instances of one source that have finite coordinates.
struct Slide {
  /// The points are the coordinates divided by this, so that no distance overflows.
  static constexpr double kShrink = 4;

  const Source* source;
  std::vector<Point> points = {};
  Indices instances = {};  ///< Their positions in the Explanation.
  /// The side at which each one shows, in the unit of the points. Patches that overlap are larger.
  double step = 0;
};

/// One for each of the bag's sources that has such instances.
std::vector<Slide> SlidesOf(const Cohort& data, const Explanation& explanation);

}  // namespace sheaf::mil

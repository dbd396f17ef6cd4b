// How large a slide's patches are, to judge by their coordinates alone.
#pragma once

#include <array>
#include <vector>

namespace sheaf::mil {

using Point = std::array<double, 2>;

/// The step of the grid that the points lie on, even if they are a sparse sample of it, or each
/// piece of tissue has a grid of its own. Of points on no grid, it is the usual distance between
/// neighbours. `unit` is what whole coordinates are multiples of.
double StepOf(const std::vector<Point>& points, double unit);

}  // namespace sheaf::mil

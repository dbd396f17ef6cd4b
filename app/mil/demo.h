// Whether training finds the instances that were planted.
#pragma once

#include "mil/planted.h"
#include "sheaf/mil/model/training.h"
#include "sheaf/mil/score/metrics.h"

namespace sheaf::mil {

/// Trains on three quarters of the bags and measures the rest. The last metric is the share of the
/// positive ones whose top instance is a planted one.
std::vector<Metric> RunDemo(const PlantedData& planted, const Recipe& recipe, Device device);

}  // namespace sheaf::mil

// Whether training finds the instances that were planted.
#pragma once

#include "mil/data/planted.h"
#include "mil/model/training.h"
#include "mil/score/metrics.h"

namespace mil {

/// Trains on three quarters of the bags and measures the rest. The last metric is the share of the
/// positive ones whose top instance is a planted one.
std::vector<Metric> RunDemo(const PlantedData& planted, const Recipe& recipe, sheaf::Device device);

}  // namespace mil

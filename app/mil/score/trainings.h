// Many trainings that do not depend on each other.
#pragma once

#include "mil/model/training.h"

namespace mil {

/// Where they run. If the bags are dealt among ranks, those train together, and `ranks` is one.
struct Workplace {
  sheaf::Device device;
  const Ranks& ranks = Alone();
};

/// Calls `train(0)` to `train(count - 1)`, each on one rank; on the CPU, and for small data, side
/// by side. Then every rank gets the results that `carry` names. Each training is given what takes
/// its progress.
void TrainEach(const Dataset& data, const Recipe& recipe, const Workplace& workplace, size_t count,
               const std::function<void(size_t, const Advance&)>& train, const Ranks::Carry& carry,
               const Advance& advance);

}  // namespace mil

// Many trainings that do not depend on each other.
#pragma once

#include "sheaf/mil/model/training.h"

namespace sheaf::mil {

/// Calls `train(0)` to `train(count - 1)`, each on one peer; on the CPU, and for small data, side
/// by side. Then every rank gets the results that `carry` names. Each training is given what takes
/// its progress.
void TrainEach(const Cohort& data, const Recipe& recipe, const Workplace& workplace, size_t count,
               const std::function<void(size_t, const Advance&)>& train, const Ranks::Carry& carry,
               const Advance& advance);

}  // namespace sheaf::mil

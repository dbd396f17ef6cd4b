#pragma once

#include "sheaf/mil/base/ranks.h"

namespace sheaf::mil {

/// The processes that mpirun or srun started with this one. Throws if there are several that
/// cannot work together.
const Ranks& Launched();

}  // namespace sheaf::mil

#pragma once

#include "mil/ranks.h"

namespace mil {

/// The processes that mpirun or srun started with this one. Throws if there are several that
/// cannot work together.
const Ranks& Launched();

}  // namespace mil

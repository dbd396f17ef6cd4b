#pragma once

#include "mil/ranks.h"

namespace mil {

/// The processes that mpirun or srun started with this one. Without a launcher, MPI is not started.
const Ranks& Launched();

}  // namespace mil

// How much of the bags is kept when --memory does not say.
#pragma once

#include "mil/ranks.h"

namespace mil {

/// Half of a GPU's memory; or half of what the process may use of the host's, beyond what training
/// takes. Ranks divide what they share, so they all call this.
int64_t DefaultMemoryOf(sheaf::Device device, const Ranks& ranks);

}  // namespace mil

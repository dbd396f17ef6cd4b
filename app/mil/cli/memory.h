// How much of the bags is kept when --memory does not say.
#pragma once

#include <sheaf/sheaf.h>

namespace mil {

/// Half of a GPU's memory; or half of the host's, or of its container's, beyond what training
/// takes. Of either, a rank gets its share among the `neighbours` on its machine.
int64_t DefaultMemoryOf(sheaf::Device device, int neighbours);

}  // namespace mil

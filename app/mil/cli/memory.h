// How much of the bags is kept when --memory does not say.
#pragma once

#include <sheaf/sheaf.h>

namespace mil {

/// The least limit of this process's control groups and of those above them, such as a container's
/// or a Slurm job's. `root` stands for `/`.
uint64_t GroupMemoryLimit(const std::string& root = "");

/// Half of a GPU's memory; or half of the host's, or of that limit, beyond what training
/// takes. Of either, a rank gets its share among the `neighbours` on its machine.
int64_t DefaultMemoryOf(sheaf::Device device, int neighbours);

}  // namespace mil

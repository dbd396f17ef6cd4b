// What a job takes of the machine when its caller does not say.
#pragma once

#include "sheaf/mil/model/recipe.h"

namespace sheaf::mil {

/// Half of what the process may use of the host's memory, beyond what training takes. Ranks divide
/// what they share, so they all call this.
int64_t HostMemoryForBags(const Ranks& ranks);

/// One for so many bytes, or by default for half of the GPU's memory. All the ranks call this too.
std::shared_ptr<GpuCache> MakeCache(Device gpu, std::optional<int64_t> memory, const Ranks& ranks);

/// The size of a job.
struct Workload {
  int64_t bags = 0, rows = 0, width = 0;
  /// How often the encoder's products are done for each row. A gradient counts as one more.
  double passes = 1;
};

/// Whether there is a GPU, and the work repays starting it and launching each step. That is judged
/// by sizes alone, so that results do not depend on the number of threads.
bool PaysOnGpu(const Workload& work, const Architecture& architecture, const BatchLimits& limits);

/// Whether training multiplies in BFloat16 unless it is told not to.
bool MixesByDefault(Device device);

}  // namespace sheaf::mil

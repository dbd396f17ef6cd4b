#include "mil/cli/memory.h"

#include <sys/resource.h>

#include <algorithm>

namespace mil {

int64_t DefaultMemoryOf(sheaf::Device device, const Ranks& ranks) {
  if (device.is_cuda()) {
    // A GPU's cache starts with a limit of a quarter of its memory.
    const auto half = static_cast<double>(2 * sheaf::MemoryUsageOf(device).cache_limit);
    return static_cast<int64_t>(ranks.ShareOf({{half, ranks.GpuId()}}));
  }
  constexpr int64_t kForTraining = 3'000'000'000;
  auto bytes = static_cast<uint64_t>(ranks.ShareOf(sheaf::MemoryLimits()));
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  return std::max<int64_t>(0, static_cast<int64_t>(bytes) - kForTraining) / 2;
}

}  // namespace mil

#include "mil/cli/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace mil {

int64_t DefaultMemoryOf(sheaf::Device device, int neighbours) {
  // A GPU's cache starts with a limit of a quarter of its memory.
  if (device.is_cuda())
    return 2 * sheaf::MemoryUsageOf(device).cache_limit /
           ((neighbours - 1) / sheaf::CudaDeviceCount() + 1);
  constexpr int64_t kForTraining = 3'000'000'000;
  uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  bytes /= neighbours;
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  return std::max<int64_t>(0, static_cast<int64_t>(bytes) - kForTraining) / 2;
}

}  // namespace mil

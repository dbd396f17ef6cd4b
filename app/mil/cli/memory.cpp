#include "mil/cli/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "mil/text.h"

namespace mil {

uint64_t GroupMemoryLimit(const std::string& root) {
  uint64_t least = std::numeric_limits<uint64_t>::max();
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, kinds, group; std::getline(groups, id, ':') &&
                                     std::getline(groups, kinds, ':') &&
                                     std::getline(groups, group);) {
    if (!kinds.empty() && kinds != "memory") continue;
    const char* const name = kinds.empty() ? "/memory.max" : "/memory.limit_in_bytes";
    group += '/';
    for (size_t end = group.find('/'); end != std::string::npos; end = group.find('/', end + 1)) {
      std::ifstream file(Text(root, "/sys/fs/cgroup/", kinds, group.substr(0, end), name));
      if (uint64_t limit = 0; file >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

int64_t DefaultMemoryOf(sheaf::Device device, int neighbours) {
  // A GPU's cache starts with a limit of a quarter of its memory.
  if (device.is_cuda())
    return 2 * sheaf::MemoryUsageOf(device).cache_limit /
           ((neighbours - 1) / sheaf::CudaDeviceCount() + 1);
  constexpr int64_t kForTraining = 3'000'000'000;
  const uint64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  uint64_t bytes = std::min(physical, GroupMemoryLimit()) / neighbours;
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  return std::max<int64_t>(0, static_cast<int64_t>(bytes) - kForTraining) / 2;
}

}  // namespace mil

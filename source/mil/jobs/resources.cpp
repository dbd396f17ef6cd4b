#include "sheaf/mil/jobs/resources.h"

#include <sys/resource.h>

#include <algorithm>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/mil/model/input_kernel.h"

namespace sheaf::mil {

int64_t HostMemoryForBags(const Ranks& ranks) {
  constexpr int64_t kForTraining = 3'000'000'000;
  // Finding them takes longer than predicting a small bag.
  static const std::vector<Limit> limits = MemoryLimits();
  auto bytes = static_cast<uint64_t>(ranks.ShareOf(limits));
  if (rlimit limit = {}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  return std::max<int64_t>(0, static_cast<int64_t>(bytes) - kForTraining) / 2;
}

std::shared_ptr<GpuCache> MakeCache(Device gpu, std::optional<int64_t> memory, const Ranks& ranks) {
  const double share = ranks.ShareOf({{1, ranks.GpuId()}});
  return std::make_shared<GpuCache>(gpu, [=] {
    // The allocator's cache starts with a limit of a quarter of the GPU's memory.
    return memory.value_or(
        static_cast<int64_t>(share * static_cast<double>(2 * MemoryUsageOf(gpu).cache_limit)));
  });
}

bool PaysOnGpu(const Workload& work, const Architecture& architecture, const BatchLimits& limits) {
  // In multiplications: what several cores do while a GPU starts, and while a step is launched.
  constexpr double kLeastWork = 2e11, kLeastStep = 5e7;
  if (work.bags == 0) return false;
  double of_row = 0;
  for (int64_t inputs = work.width; const int64_t outputs : architecture.hidden)
    of_row += static_cast<double>(std::exchange(inputs, outputs) * outputs * architecture.members);
  const int64_t length = std::min(work.rows / work.bags, limits.sample),
                step = std::max(length, std::min(length * limits.bags, limits.rows));
  return of_row * static_cast<double>(step) >= kLeastStep &&
         of_row * static_cast<double>(length * work.bags) * work.passes >= kLeastWork &&
         CudaDeviceCount() > 0;
}

bool MixesByDefault([[maybe_unused]] Device device) {
  if constexpr (detail::kCudaBuilt) return device.is_cuda() && detail::MultipliesBFloat16(device);
  return false;
}

}  // namespace sheaf::mil

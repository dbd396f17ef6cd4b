#include "sheaf/tensor/device.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/host.h"

namespace sheaf {
namespace {

/// OpenMP knows of the affinity mask, but not of quotas.
int DefaultThreadCount() {
  double count = omp_get_max_threads();
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    for (const Limit& limit : CoreLimits()) count = std::min(count, std::ceil(limit.amount));
  }
  return static_cast<int>(count);
}

std::atomic<int>& Threads() {
  static std::atomic<int> count = DefaultThreadCount();
  return count;
}

}  // namespace

Device Device::Cuda(int index) {
  const int count = CudaDeviceCount();
  if (count == 0)
    detail::Fail("Device::Cuda", "no GPU is available: ", detail::CountCudaDevices().problem);
  if (index < 0 || index >= count) {
    detail::Fail("Device::Cuda", "there is no GPU ", index, "; this machine has ", count);
  }
  return Device(index);
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return device.is_cuda() ? out << "cuda:" << device.index() : out << "cpu";
}

int CudaDeviceCount() { return static_cast<int>(detail::CountCudaDevices().names.size()); }

void Synchronize(Device device) { detail::BackendOf(device).Synchronize(true); }

void SetThreadCount(int count) {
  constexpr int kMaxThreads = 1024;
  if (count < 1 || count > kMaxThreads) {
    detail::Fail("SetThreadCount", count, " is not between 1 and ", kMaxThreads);
  }
  Threads() = count;
}

int ThreadCount() { return Threads(); }

void detail::CopyBytes(void* to, Device to_device, const void* from, Device from_device,
                       int64_t bytes) {
  if (bytes == 0) return;
  if (!from_device.is_cuda()) RefuseCapture("To", to_device, "read the host's memory again");
  if (!to_device.is_cuda() || !from_device.is_cuda() || to_device == from_device) {
    return BackendOf(from_device.is_cuda() ? from_device : to_device)
        .Copy(to, from, bytes, !to_device.is_cuda());
  }
  BackendOf(to_device).Synchronize(false);
  BackendOf(from_device).CopyToPeer(to, to_device, from, bytes);
  BackendOf(from_device).Synchronize(false);
}

}  // namespace sheaf

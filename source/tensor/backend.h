#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

/// The raw memory and the work queue of one device. A GPU has one stream that all threads share, so
/// a block may be handed out again as soon as its last use has been queued.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Returns null if there is no room.
  virtual void* Allocate(int64_t bytes) = 0;
  virtual void Free(void* block) noexcept = 0;
  /// Makes what was freed available to other programs.
  virtual void Trim() = 0;
  virtual int64_t DefaultCacheLimit() = 0;

  /// Copies within the device, or between it and the host. Pageable host memory is done
  /// with on return.
  virtual void Copy(void* to, const void* from, int64_t bytes, bool to_host) = 0;
  /// Queues a copy to another device of the same kind.
  virtual void CopyToPeer(void* to, Device /*peer*/, const void* from, int64_t bytes) {
    Copy(to, from, bytes, false);
  }
  virtual void Synchronize() = 0;
  /// The same, leaving any failure for the next call to report.
  virtual void Drain() noexcept = 0;

  /// False if `address` is known to be out of this device's reach.
  virtual bool Reaches(const void* address) = 0;
  /// Host memory that this device copies from at full speed, or null if there is no room.
  virtual std::shared_ptr<void> AllocatePinned(int64_t bytes) = 0;
};

/// Which GPUs there are and, if none, why.
struct CudaCensus {
  std::vector<std::string> names;
  std::string problem;
};

// Back ends are never destroyed, so tensors in static storage can outlive main().
Backend& CpuBackend();
Backend& CudaBackend(int index);
const CudaCensus& CountCudaDevices();

inline Backend& BackendOf(Device device) {
  return device.is_cuda() ? CudaBackend(device.index()) : CpuBackend();
}

/// Copies bytes between any two devices, in order with the work queued on them.
void CopyBytes(void* to, Device to_device, const void* from, Device from_device, int64_t bytes);

}  // namespace sheaf::detail

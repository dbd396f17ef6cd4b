#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sheaf/tensor/fault.h"
#include "sheaf/tensor/timeline.h"

namespace sheaf::detail {

/// The raw memory and the work queues of one device. A GPU has a stream of its own, which all
/// threads share unless an OnStream gives them another.
class Backend {
 public:
  virtual ~Backend() = default;

  /// In the order of the device's own stream. Returns null if there is no room.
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
  /// Waits for this thread's stream, or for every one, and throws what deferred checks found.
  virtual void Synchronize(bool /*every_stream*/) {}

  // The CPU has none of these.
  virtual TimelinePtr Own() { return nullptr; }
  /// Where this thread's work goes.
  virtual TimelinePtr Current() { return nullptr; }
  virtual TimelinePtr OpenStream(void* /*stream*/) { return nullptr; }
  virtual void CloseStream(Timeline& /*timeline*/) noexcept {}
  virtual FaultBox* fault_box() { return nullptr; }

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

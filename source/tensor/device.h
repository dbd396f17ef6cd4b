#pragma once

#include <cstdint>
#include <iosfwd>

namespace sheaf {

/// Where a tensor's memory lies and its operations run.
class Device {
 public:
  /// The host.
  static constexpr Device Cpu() { return Device(-1); }
  /// The GPU with this number; throws, saying why, if it cannot be used.
  static Device Cuda(int index = 0);

  /// Whether this is a GPU.
  constexpr bool is_cuda() const { return index_ >= 0; }
  /// The number of the GPU, or -1 for the host.
  constexpr int index() const { return index_; }

  /// Whether these are the same device.
  bool operator==(const Device&) const = default;

 private:
  constexpr explicit Device(int index) : index_(index) {}

  int index_;
};

/// Writes `cpu` or `cuda:0`.
std::ostream& operator<<(std::ostream& out, Device device);

/// The number of usable GPUs: 0 without a GPU, a driver or the CUDA back end.
int CudaDeviceCount();

/// Waits for all the work that is queued on `device`, on any stream.
void Synchronize(Device device);

/// Sets how many threads one CPU operation may use, for the whole process.
void SetThreadCount(int count);

/// How many threads one CPU operation may use; OpenMP's default until it is set.
int ThreadCount();

/// A device's memory in bytes, as Sheaf's allocator counts it.
struct MemoryUsage {
  int64_t in_use = 0;              ///< Held by tensors and by running operations.
  int64_t peak = 0;                ///< The highest `in_use` since ResetPeakMemory.
  int64_t cached = 0;              ///< Freed, and kept for reuse.
  int64_t cache_limit = 0;         ///< The most that may be kept.
  int64_t system_allocations = 0;  ///< How many requests the cache could not serve.
};

/// The memory that Sheaf holds on `device`.
MemoryUsage MemoryUsageOf(Device device);

/// Starts measuring the peak again from the memory now in use.
void ResetPeakMemory(Device device);

/// Gives the cached memory back to the system.
void EmptyCache(Device device);

/// Bounds the cache; with 0, each tensor is an allocation of its own exact size.
void SetCacheLimit(Device device, int64_t bytes);

}  // namespace sheaf

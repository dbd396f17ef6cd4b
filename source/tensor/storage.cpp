// The caching allocator, which is the same for every device.
#include "sheaf/tensor/storage.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <vector>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/locks.h"

namespace sheaf {
namespace {

// Block sizes are 8 to 15 times a power of two, so rounding up wastes an eighth at most.
constexpr int kSteps = 8;
constexpr int kSmallestShift = 5;
constexpr int kClasses = kSteps * (61 - kSmallestShift);

int64_t BytesOf(int size_class) {
  return int64_t{kSteps + size_class % kSteps} << (size_class / kSteps + kSmallestShift);
}

int ClassOf(int64_t bytes) {
  if (bytes <= BytesOf(0)) return 0;
  const int shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes - 1))) - 4;
  return (shift - kSmallestShift - 1) * kSteps + static_cast<int>((bytes - 1) >> shift) + 1;
}

class Cache {
 public:
  /// Rounds `bytes` up to the size of the block that is returned.
  void* Take(Device device, int64_t& bytes) {
    const auto lock = Lock(device);
    const int size_class = ClassOf(bytes);
    void* block = nullptr;
    if (!free_[size_class].empty()) {
      block = Pop(size_class);
      bytes = BytesOf(size_class);
    } else {
      const int64_t asked = bytes;
      if (BytesOf(size_class) <= usage_.cache_limit) bytes = BytesOf(size_class);
      ++usage_.system_allocations;
      block = backend_->Allocate(bytes);
      if (block == nullptr) {
        Release();
        block = backend_->Allocate(bytes = asked);
      }
      if (block == nullptr) {
        detail::Fail("Allocate", "out of memory on ", device, ": asked for ", asked, " bytes with ",
                     usage_.in_use, " in use");
      }
    }
    usage_.in_use += bytes;
    usage_.peak = std::max(usage_.peak, usage_.in_use);
    return block;
  }

  void Give(Device device, void* block, int64_t bytes) noexcept {
    const std::lock_guard lock(detail::CacheLock(device));
    usage_.in_use -= bytes;
    const int size_class = ClassOf(bytes);
    if (bytes != BytesOf(size_class) || bytes > usage_.cache_limit) return backend_->Free(block);
    ShrinkTo(usage_.cache_limit - bytes);
    try {
      free_[size_class].push_back(block);
      usage_.cached += bytes;
    } catch (const std::bad_alloc&) {
      backend_->Free(block);
    }
  }

  /// Everything below needs this lock.
  std::unique_lock<std::mutex> Lock(Device device) {
    std::unique_lock lock(detail::CacheLock(device));
    if (backend_ == nullptr) {
      usage_.cache_limit = detail::BackendOf(device).DefaultCacheLimit();
      backend_ = &detail::BackendOf(device);
    }
    return lock;
  }

  MemoryUsage& usage() { return usage_; }

  /// Frees the largest blocks first.
  void ShrinkTo(int64_t bytes) {
    for (int size_class = kClasses - 1; usage_.cached > bytes;) {
      if (free_[size_class].empty()) {
        --size_class;
      } else {
        backend_->Free(Pop(size_class));
      }
    }
  }

  void Release() {
    ShrinkTo(0);
    backend_->Trim();
  }

 private:
  void* Pop(int size_class) {
    void* block = free_[size_class].back();
    free_[size_class].pop_back();
    usage_.cached -= BytesOf(size_class);
    return block;
  }

  detail::Backend* backend_ = nullptr;
  MemoryUsage usage_;
  std::array<std::vector<void*>, kClasses> free_;
};

/// Caches are never destroyed, so tensors in static storage can outlive main().
Cache& CacheOf(Device device) {
  if (device.is_cuda()) {
    static auto* const gpus = new std::vector<Cache>(CudaDeviceCount());
    return (*gpus)[device.index()];
  }
  static auto* const host = new Cache;
  return *host;
}

}  // namespace

detail::Storage::Storage(Device device, int64_t bytes) : device_(device), bytes_(bytes) {
  if (bytes > 0) data_ = CacheOf(device).Take(device, bytes_);
}

detail::Storage::~Storage() {
  if (data_ != nullptr) CacheOf(device_).Give(device_, data_, bytes_);
  if (owner_) BackendOf(device_).Drain();
}

MemoryUsage MemoryUsageOf(Device device) {
  const auto lock = CacheOf(device).Lock(device);
  return CacheOf(device).usage();
}

void ResetPeakMemory(Device device) {
  const auto lock = CacheOf(device).Lock(device);
  MemoryUsage& usage = CacheOf(device).usage();
  usage.peak = usage.in_use;
}

void EmptyCache(Device device) {
  const auto lock = CacheOf(device).Lock(device);
  CacheOf(device).Release();
}

void SetCacheLimit(Device device, int64_t bytes) {
  if (bytes < 0) detail::Fail("SetCacheLimit", "the limit ", bytes, " is negative");
  const auto lock = CacheOf(device).Lock(device);
  CacheOf(device).usage().cache_limit = bytes;
  CacheOf(device).ShrinkTo(bytes);
}

}  // namespace sheaf

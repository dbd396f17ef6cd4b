#include "sheaf/tensor/cache.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>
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

using detail::Allocation;
using detail::Timeline;

bool IsCaptured(const Allocation& block) {
  return !block.AllUsers([](Timeline& user) { return user.state() != Timeline::State::Captured; });
}

class Cache {
 public:
  Allocation Take(Device device, int64_t bytes, detail::TimelinePtr user) {
    const auto lock = Lock(device);
    Allocation block =
        user && user->is_capture() ? Reclaim(bytes, *user) : Reuse(bytes, user.get());
    if (block.data == nullptr) block = Allocate(device, bytes);
    if (user) Follow(*user, block);
    usage_.peak = std::max(usage_.peak, usage_.in_use);
    return {block.data, block.bytes, std::move(user)};
  }

  void Give(Device device, Allocation&& block) noexcept {
    const std::lock_guard lock(detail::CacheLock(device));
    const int size_class = ClassOf(block.bytes);
    if (block.bytes != BytesOf(size_class) || block.bytes > usage_.cache_limit || IsCaptured(block))
      return Dispose(std::move(block));
    ShrinkTo(usage_.cache_limit - block.bytes);
    try {
      free_[size_class].push_back(std::move(block));
      usage_.in_use -= BytesOf(size_class);
      usage_.cached += BytesOf(size_class);
    } catch (const std::bad_alloc&) {
      Dispose(std::move(block));  // NOLINT(bugprone-use-after-move): the push did not happen.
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
      std::vector<Allocation>& list = free_[size_class];
      list.empty() ? void(--size_class) : Dispose(Remove(list, list.end() - 1));
    }
  }

  /// Frees what was held for graphs that are gone.
  void Sweep() {
    for (Allocation& block : std::exchange(held_, {})) Dispose(std::move(block));
  }

  void Release() {
    ShrinkTo(0);
    Sweep();
    backend_->Trim();
  }

 private:
  static void Follow(Timeline& user, const Allocation& block) {
    block.AllUsers([&](Timeline& earlier) {
      if (&earlier != &user) user.Follow(earlier);
      return true;
    });
  }

  /// A stream takes what it has used itself, or what no open one has, so that streams which share
  /// nothing do not wait for each other.
  Allocation Reuse(int64_t bytes, const Timeline* user) {
    std::vector<Allocation>& list = free_[ClassOf(bytes)];
    const auto found = std::find_if(list.rbegin(), list.rend(), [&](const Allocation& block) {
      if (block.writer.get() == user && block.readers.empty()) return true;
      if (!block.AllUsers([&](Timeline& other) { return &other != user; }))
        return !IsCaptured(block);
      return block.AllUsers(
          [](Timeline& other) { return other.state() == Timeline::State::Closed; });
    });
    return found == list.rend() ? Allocation{} : Remove(list, found.base() - 1);
  }

  /// A capture reuses only its own temporaries: a replay reads all its other memory again.
  Allocation Reclaim(int64_t bytes, const Timeline& capture) {
    const auto found = std::ranges::find_if(held_, [&](const Allocation& block) {
      return block.writer.get() == &capture && block.readers.empty() && block.bytes >= bytes &&
             ClassOf(block.bytes) == ClassOf(bytes);
    });
    if (found == held_.end()) return {};
    Allocation block = std::move(*found);
    held_.erase(found);
    return block;
  }

  Allocation Allocate(Device device, int64_t asked) {
    Sweep();
    ++usage_.system_allocations;
    const int64_t rounded = BytesOf(ClassOf(asked));
    int64_t bytes = rounded <= usage_.cache_limit ? rounded : asked;
    void* data = backend_->Allocate(bytes);
    if (data == nullptr) {
      Release();
      data = backend_->Allocate(bytes = asked);
    }
    if (data == nullptr) {
      detail::Fail<OutOfMemory>("Allocate", "out of memory on ", device, ": asked for ", asked,
                                " bytes with ", usage_.in_use, " in use");
    }
    usage_.in_use += bytes;
    return {data, bytes, backend_->Own()};
  }

  Allocation Remove(std::vector<Allocation>& list, std::vector<Allocation>::iterator at) {
    Allocation block = std::move(*at);
    list.erase(at);
    usage_.cached -= block.bytes;
    usage_.in_use += block.bytes;
    return block;
  }

  /// Gives a block back to the system, unless a graph may need it.
  void Dispose(Allocation&& block) noexcept {
    try {
      if (IsCaptured(block)) return held_.push_back(std::move(block));
      if (block.writer) Follow(*backend_->Own(), block);
    } catch (const std::exception&) {
      return;  // It may still be in use, so it is better lost.
    }
    usage_.in_use -= block.bytes;
    backend_->Free(block.data);
  }

  detail::Backend* backend_ = nullptr;
  MemoryUsage usage_;
  std::array<std::vector<Allocation>, kClasses> free_;
  std::vector<Allocation> held_;  ///< Dropped, but in use by graphs.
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

Allocation detail::TakeFromCache(Device device, int64_t bytes, TimelinePtr user) {
  return CacheOf(device).Take(device, bytes, std::move(user));
}

void detail::GiveToCache(Device device, Allocation&& block) noexcept {
  CacheOf(device).Give(device, std::move(block));
}

MemoryUsage MemoryUsageOf(Device device) {
  const auto lock = CacheOf(device).Lock(device);
  CacheOf(device).Sweep();
  return CacheOf(device).usage();
}

void ResetPeakMemory(Device device) {
  const auto lock = CacheOf(device).Lock(device);
  MemoryUsage& usage = CacheOf(device).usage();
  usage.peak = usage.in_use;
}

void EmptyCache(Device device) {
  Synchronize(device);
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

#include "sheaf/tensor/storage.h"

#include <algorithm>
#include <utility>

#include "sheaf/tensor/backend.h"
#include "sheaf/tensor/destinations.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/locks.h"
#include "sheaf/tensor/profiler.h"

namespace sheaf::detail {
namespace {

constexpr uintptr_t kAllocatorAlignment = 256;

std::shared_ptr<void> FromAllocator(const Allocator& allocator, Device device, int64_t bytes) {
  std::shared_ptr<void> memory = allocator(bytes);
  if (!memory)
    Fail<OutOfMemory>("Allocate", "out of memory on ", device, ": asked the allocator for ", bytes);
  if (reinterpret_cast<uintptr_t>(memory.get()) % kAllocatorAlignment != 0) {
    Fail("Allocate", "the allocator gave the address ", memory.get(), ", which is not aligned to ",
         kAllocatorAlignment, " bytes");
  }
  return memory;
}

}  // namespace

Storage::Storage(Device device, int64_t bytes) : device_(device), asked_(bytes) {
  if (bytes == 0) return;
  if (profiler != nullptr) ProfileMemory(bytes);
  const StreamScope* const scope = device.is_cuda() ? ScopeOf(device) : nullptr;
  TimelinePtr user = device.is_cuda() ? BackendOf(device).Current() : nullptr;
  only_user_.store(user.get(), std::memory_order_relaxed);
  owner_ = Destinations::Take(device, bytes);
  if (!owner_ && scope != nullptr && scope->allocator && !Destinations::IsAvoided())
    owner_ = FromAllocator(scope->allocator, device, bytes);
  if (!owner_) {
    block_ = TakeFromCache(device, bytes, std::move(user));
    return;
  }
  home_ = user;
  block_ = {owner_.get(), bytes, std::move(user)};
}

Storage::Storage(Device device, std::shared_ptr<void> owner)
    : device_(device), block_{nullptr, -1, BackendOf(device).Current()}, owner_(std::move(owner)) {}

Storage::~Storage() {
  if (profiler != nullptr) ProfileMemory(-asked_);
  if (owner_) {
    block_.AllUsers([&](Timeline& user) {
      if (&user != home_.get()) user.Drain();
      return true;
    });
  } else if (block_.data != nullptr) {
    GiveToCache(device_, std::move(block_));
  }
}

void Storage::Use(Access access) {
  if (block_.bytes == 0) return;
  if (profiler != nullptr) ProfileUse(device_);
  TimelinePtr user = BackendOf(device_).Current();
  if (only_user_.load(std::memory_order_relaxed) == user.get()) return;
  const std::lock_guard lock(CacheLock(device_));
  auto& [data, bytes, writer, readers] = block_;
  const bool has_followed = user == writer || std::ranges::count(readers, user) > 0;
  if (!has_followed) user->Follow(*writer);
  if (access == Access::Change) {
    for (const TimelinePtr& reader : readers) {
      if (reader != user) user->Follow(*reader);
    }
  }
  if (access == Access::Change && !user->is_capture()) {
    // Whoever follows the new writer follows the others too, but for replays that are yet to come.
    readers.push_back(std::exchange(writer, user));
    std::erase_if(readers, [](const TimelinePtr& reader) { return !reader->is_capture(); });
  } else if (!has_followed) {
    std::erase_if(readers, [](const TimelinePtr& reader) { return reader->IsIdle(); });
    readers.push_back(std::move(user));
  }
  only_user_.store(readers.empty() ? writer.get() : nullptr, std::memory_order_relaxed);
}

}  // namespace sheaf::detail

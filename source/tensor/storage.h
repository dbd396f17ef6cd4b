#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "sheaf/tensor/cache.h"

namespace sheaf::detail {

enum class Access { Read, Change };

/// A block from a device's cache or from the caller's allocator, with a count of the changes made
/// to it in place.
class Storage {
 public:
  Storage(Device device, int64_t bytes);
  /// Memory of the user's, which `owner` may keep alive.
  Storage(Device device, std::shared_ptr<void> owner);
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  void* data() const { return block_.data; }
  bool is_borrowed() const { return block_.bytes < 0; }
  bool is_read_only() const { return is_read_only_; }
  void MarkReadOnly() { is_read_only_ = true; }
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void MarkChanged() { version_.fetch_add(1, std::memory_order_relaxed); }

  /// On a GPU, puts this thread's next work after the work of other streams that it depends on.
  void Use(Access access);

 private:
  Device device_;
  bool is_read_only_ = false;
  int64_t asked_ = 0;  ///< Its bytes, before they were rounded up.
  Allocation block_;
  std::shared_ptr<void> owner_;
  TimelinePtr home_;  ///< For which the caller's allocator gave the memory.
  std::atomic<const Timeline*> only_user_ =
      nullptr;  ///< If there is just one; read without a lock.
  std::atomic<uint64_t> version_ = 0;
};

/// A kernel's uninitialised working memory. On a GPU it may be dropped once its uses are queued.
template <class T>
class Scratch {
 public:
  Scratch(Device device, int64_t count) : storage_(device, count * int64_t{sizeof(T)}) {}

  T* data() const { return static_cast<T*>(storage_.data()); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  Storage storage_;
};

}  // namespace sheaf::detail

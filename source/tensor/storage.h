#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

/// A block from a device's caching allocator, with a count of the changes made to it in place.
class Storage {
 public:
  Storage(Device device, int64_t bytes);
  /// Memory of the user's, which `owner` may keep alive.
  Storage(Device device, std::shared_ptr<void> owner)
      : device_(device), bytes_(-1), owner_(std::move(owner)) {}
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  void* data() const { return data_; }
  bool is_borrowed() const { return bytes_ < 0; }
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void MarkChanged() { version_.fetch_add(1, std::memory_order_relaxed); }

 private:
  Device device_;
  int64_t bytes_;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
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

// Scopes that change how a thread's work reaches a GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "sheaf/tensor/device.h"

namespace sheaf {

/// While one of these lives, no call on its thread waits for a GPU to check keys, offsets, indices
/// or labels. Harmless values stand in for bad ones, and the next call that waits for that GPU
/// throws the first error. What is on the CPU is still checked at once.
class [[nodiscard]] DeferChecks {
 public:
  DeferChecks();
  ~DeferChecks();
  DeferChecks(const DeferChecks&) = delete;
  DeferChecks& operator=(const DeferChecks&) = delete;

 private:
  bool was_deferring_;
};

/// Gives GPU memory for use on a stream, aligned to 256 bytes, or null if there is no room. The
/// memory is given back by dropping the pointer, on any thread, while that stream may still use it.
using Allocator = std::function<std::shared_ptr<void>(int64_t bytes)>;

namespace detail {
struct StreamScope;
}  // namespace detail

/// While one of these lives, its thread's work on `device` goes to `stream`, a `cudaStream_t` that
/// must live as long, and new memory comes from `allocator` if there is one. Tensors and Segments
/// can be used and dropped on any stream: Sheaf makes one stream wait for another where it must.
class [[nodiscard]] OnStream {
 public:
  OnStream(Device device, void* stream, Allocator allocator = {});
  ~OnStream();
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;

 private:
  std::unique_ptr<detail::StreamScope> scope_;
};

}  // namespace sheaf

// How operations report to a Profile. One that calls Record needs to do nothing: it counts from its
// first allocation until then. Any other opens a Profiled.
#pragma once

#include <cstdint>
#include <string_view>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

class Profiler;

/// That of this thread's innermost Profile, or null.
inline thread_local constinit Profiler* profiler = nullptr;

// These need a profiler.

/// `bytes` were allocated, or if negative freed.
void ProfileMemory(int64_t bytes);
/// Work is about to be queued on a GPU.
void ProfileUse(Device gpu);
/// An operation has its result. A view of an input has done none of the work before it.
void ProfileResult(std::string_view operation, bool is_view);

/// Counts all that happens in its scope as one call of `operation`, unless it is inside another.
class Profiled {
 public:
  explicit Profiled(std::string_view operation, const char* suffix = "") : profiler_(profiler) {
    if (profiler_ != nullptr) Begin(operation, suffix);
  }
  ~Profiled() {
    if (profiler_ != nullptr) End();
  }
  Profiled(const Profiled&) = delete;
  Profiled& operator=(const Profiled&) = delete;

 private:
  void Begin(std::string_view operation, const char* suffix) const;
  void End() const noexcept;

  Profiler* profiler_;
};

}  // namespace sheaf::detail

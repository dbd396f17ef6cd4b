// The caching allocator, which is the same for every device.
#pragma once

#include <cstdint>
#include <vector>

#include "sheaf/tensor/timeline.h"

namespace sheaf::detail {

/// Memory, and on a GPU the timelines whose work may still use it.
struct Allocation {
  /// Whether `test` holds for each of them.
  template <class Test>
  bool AllUsers(const Test& test) const {
    bool all = !writer || test(*writer);
    for (const TimelinePtr& reader : readers) all = all && test(*reader);
    return all;
  }

  void* data = nullptr;
  int64_t bytes = 0;
  TimelinePtr writer = {};
  std::vector<TimelinePtr> readers = {};
};

/// At least `bytes` for work on `user`, which is made to follow whatever used them last.
Allocation TakeFromCache(Device device, int64_t bytes, TimelinePtr user);
void GiveToCache(Device device, Allocation&& block) noexcept;

}  // namespace sheaf::detail

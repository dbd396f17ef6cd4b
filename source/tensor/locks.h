// The library's locks. `fork` waits for them all, so a child never finds one held by a thread that
// it does not have.
#pragma once

#include <mutex>

#include "sheaf/tensor/device.h"

namespace sheaf::detail {

/// Guards the tables that `owner` makes on demand. Owners share these locks, so hold one at a time.
std::mutex& TableLock(const void* owner);

/// Guards a device's cache. It may be taken under a TableLock, but not the other way round.
std::mutex& CacheLock(Device device);

}  // namespace sheaf::detail

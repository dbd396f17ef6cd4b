#pragma once

#include <cstdint>

#include "sheaf/core/kernel/launch.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// A stable counting split of at least one key.
struct SplitKernel {
  const void* keys;
  DataType dtype;
  int64_t count;
  int64_t limit;
  int64_t* members;  ///< Gets the positions, ordered by key.
  /// On the host: gets limit + 1 offsets. If a key is out of range, the last is not `count`.
  int64_t* offsets;
};

void RunOnCpu(const SplitKernel& kernel);
void RunOnCuda(Device device, const SplitKernel& kernel);

}  // namespace sheaf::detail

#pragma once

#include <concepts>
#include <cstdint>
#include <vector>

#include "sheaf/core/segment/plan.h"
#include "sheaf/tensor/types.h"

namespace sheaf::detail {

/// A stable counting split of at least one key.
struct SplitKernel {
  const void* keys;
  DataType dtype;
  int64_t count;
  int64_t limit;
  int64_t* members;  ///< Gets the positions, ordered by key.
  /// Gets limit + 1 offsets. If a key is out of range, it gets some that do not end in `count`.
  std::vector<int64_t>& offsets;
};

void RunOnCpu(const SplitKernel& kernel);
void RunOnCuda(Device device, const SplitKernel& kernel);

/// Writes each row's bag.
struct OwnersKernel {
  SHEAF_SHARED void operator()(int64_t member) const {
    const uint32_t bag = finder.marks[member >> 5].FilledBagOf(member);
    owners[members[member]] = finder.filled ? finder.filled[bag] : static_cast<int32_t>(bag);
  }

  template <std::invocable<int64_t, OwnersKernel> Loop>
  void operator()(const Loop& loop) const {
    loop(rows, *this);
  }

  int64_t rows;
  const int64_t* members;
  BagFinder finder;
  int32_t* owners;
};

}  // namespace sheaf::detail

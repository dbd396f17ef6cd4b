#pragma once

#include <cstdint>

#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// A stable counting split of keys in [0, limit).
struct SplitKernel {
  Keys keys;
  int64_t count;
  int64_t limit;
  int64_t* offsets;    ///< Gets limit + 1 of them.
  int64_t* positions;  ///< Gets the keys' positions, ordered by key.
  /// Only if a GPU SplitsAtOnce: unless they are null, `members` gets the `sources` in that order.
  const int64_t* sources = nullptr;
  int64_t* members = nullptr;
};

void RunOnCpu(const SplitKernel& kernel);
void RunOnCuda(Device device, const SplitKernel& kernel);

struct LengthsKernel {
  template <class T>
  struct Body {
    SHEAF_SHARED void operator()(int64_t i) const {
      out[i] = static_cast<T>(offsets[i + 1] - offsets[i]);
    }
    const int64_t* offsets;
    T* out;
  };

  void operator()(const auto& loop) const {
    VisitNumeric(dtype, [&]<class T>(T) { loop(bags, Body<T>{offsets, static_cast<T*>(out)}); });
  }

  int64_t bags;
  const int64_t* offsets;
  DataType dtype;
  void* out;
};

}  // namespace sheaf::detail

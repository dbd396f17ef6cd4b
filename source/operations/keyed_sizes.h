// How torch_scatter's keys lie among their elements, for the CPU's kernels that need no bags.
#pragma once

#include "sheaf/tensor/xtensor.h"

namespace sheaf::operations {

/// Elements as `[outer, length, keyed, width]`, keys as `[outer or 1, length, keyed]`, and results
/// as `[outer, size, keyed, width]`.
struct KeyedSizes {
  /// The keys must be a vector, or have the leading dimensions of `x` with `dim` among them.
  KeyedSizes(const XTensor& x, const XTensor& keys, int dim, int64_t places);

  int64_t elements() const { return length * keyed * width; }
  int64_t cells() const { return size * keyed * width; }

  int64_t outer, length, size, keyed, width;
  bool shares_keys;
};

}  // namespace sheaf::operations

// Only sums and extremes on a GPU read 16-bit floats themselves. Other reductions take a copy in
// Float32, and round their result once.
#pragma once

#include "sheaf/core/reduce/over.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {

inline XTensor InFloat32(const XTensor& x) { return x.defined() ? Cast(x, DataType::Float32) : x; }

/// Calls `reduce(x, over, options)` in Float32.
template <class Reduce>
XTensor ThroughFloat32(const char* name, const Reduce& reduce, const XTensor& x, const Axes& over,
                       const ReduceOptions& options) {
  if (options.weights.defined()) CheckAlike(name, x, options.weights);
  ReduceOptions wide = options;
  wide.weights = InFloat32(options.weights);
  return Cast(reduce(InFloat32(x), over, wide), x.dtype());
}

}  // namespace sheaf::detail

// Only sums and extremes on a GPU read 16-bit floats themselves. Other reductions take a copy in
// Float32, and round their result once.
#pragma once

#include "sheaf/core/reduce/over.h"
#include "sheaf/core/shape/widen.h"
#include "sheaf/tensor/checks.h"

namespace sheaf::detail {

/// Calls `reduce(x, over, options)` in Float32.
template <class Reduce>
XTensor ThroughFloat32(const char* name, const Reduce& reduce, const XTensor& x, const Axes& over,
                       const ReduceOptions& options) {
  if (options.weights.defined()) CheckAlike(name, x, options.weights);
  if (options.edge_weights.defined()) CheckAlike(name, x, options.edge_weights);
  ReduceOptions wide = options;
  wide.weights = AtLeast32Bits(options.weights);
  wide.edge_weights = AtLeast32Bits(options.edge_weights);
  return Cast(reduce(AtLeast32Bits(x), over, wide), x.dtype());
}

}  // namespace sheaf::detail

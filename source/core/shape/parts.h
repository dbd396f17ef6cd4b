// Cutting a tensor along a dimension, and joining tensors along one.
#pragma once

#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// Places [begin, end) of dimension `dim`; negative ones count from the end. A slice of dimension 0
/// shares the memory of `x`, and any other is a copy.
XTensor Slice(const XTensor& x, int64_t begin, int64_t end, int dim = 0);

/// The same, and releases a temporary, so that an update in place can tell that it would be lost.
XTensor Slice(XTensor&& x, int64_t begin, int64_t end, int dim = 0);

/// Consecutive slices of these lengths, which add up to that of dimension `dim`.
[[nodiscard]] std::vector<XTensor> Split(const XTensor& x, const std::vector<int64_t>& lengths,
                                         int dim = 0);

/// The tensors end to end along `dim`, the only dimension in which they may differ.
XTensor Concatenate(const std::vector<XTensor>& parts, int dim = 0);

/// Tensors of one shape side by side along a new dimension, which is `dim` in the result.
XTensor Stack(const std::vector<XTensor>& parts, int dim = 0);

/// The options of Pad.
struct PadOptions {
  /// The value of the new elements.
  Scalar fill = 0;
};

/// A copy with `before` new places at the start of dimension `dim`, and `after` at its end.
XTensor Pad(const XTensor& x, int64_t before, int64_t after, int dim = 0,
            const PadOptions& options = {});

}  // namespace sheaf

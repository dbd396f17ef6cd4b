// Scores are never all in memory. The forward pass takes keys a block at a time, with a running
// softmax, and keeps each query's peak and the inverse of its sum. From those the backward pass
// makes each block of weights again.
#pragma once

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

/// A query's softmax in one head. The unit of the peak is each device's own affair.
template <class T>
struct SoftmaxState {
  T peak, inverse;  ///< The inverse is 0 if there is no weight to share out.
};

/// The bags are consecutive, and no tensor is empty. With `grad` it is the backward pass.
struct AttentionKernel {
  /// On a GPU, rows must be whole vectors of so many elements, and aligned.
  static constexpr int64_t kVectorElements = 8;

  DataType dtype;
  Layout query_bags, key_bags;
  int64_t heads, width, value_width;
  double scale;
  bool causal;
  const void *queries, *keys, *values;
  void* out;
  void* states;  ///< `[rows, heads]`, in float for 16-bit inputs.
  const void* grad = nullptr;
  void* query_grad = nullptr;
  void* key_grad = nullptr;
  void* value_grad = nullptr;
};

void RunOnCpu(const AttentionKernel& kernel);
void RunOnCuda(Device device, const AttentionKernel& kernel);

}  // namespace sheaf::detail

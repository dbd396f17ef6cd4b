// Softmax and the weighted sum in one launch each way, for a GPU's small bags. A block takes a bag.
#pragma once

#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

struct SoftPoolKernel {
  static constexpr int kThreads = 1024;

  Layout layout = {};  ///< Of consecutive bags of `x`.
  int heads = 0;
  const float* x = nullptr;
  float* weights = nullptr;  ///< `[rows, heads]`; written forward, and read backward.
  // Forward.
  const float* scores = nullptr;
  float* out = nullptr;  ///< `[bags, heads, inner]`
  // Backward.
  const float* grad = nullptr;
  float* x_grad = nullptr;  ///< Or null.
  float* score_grad = nullptr;
};

void RunOnCuda(Device device, const SoftPoolKernel& kernel);

}  // namespace sheaf::detail

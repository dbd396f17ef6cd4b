// Softmax and the weighted sum in one launch each way, for a GPU's small bags. A block takes a bag.
#pragma once

#include <algorithm>

#include "sheaf/core/segment/layout.h"

namespace sheaf::detail {

struct SoftPoolKernel {
  static constexpr int kThreads = 1024;

  /// Work is the elements times the heads. Only what is known of any bags counts, so that the bits
  /// do not depend on how they were made.
  static bool Pays(int64_t bags, int64_t elements, int64_t heads) {
    constexpr int64_t kMostWork = 1 << 18;
    constexpr int64_t kMeanWork = 1 << 14;
    constexpr int64_t kMostBags = 1 << 10;
    constexpr int64_t kMostHeads = 64;
    return elements > 0 && bags <= kMostBags && heads <= kMostHeads &&
           elements * heads <= std::min(kMostWork, bags * kMeanWork);
  }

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

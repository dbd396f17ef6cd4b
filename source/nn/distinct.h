#pragma once

#include <unordered_set>
#include <vector>

#include "sheaf/tensor/state.h"

namespace sheaf::detail {

/// Each of some defined tensors once, though it be listed twice, in the order of their first
/// places.
inline std::vector<XTensor> Distinct(const std::vector<XTensor>& tensors) {
  std::vector<XTensor> distinct;
  std::unordered_set<const TensorState*> seen;
  for (const XTensor& x : tensors) {
    if (seen.insert(&TensorState::Of(x)).second) distinct.push_back(x);
  }
  return distinct;
}

}  // namespace sheaf::detail

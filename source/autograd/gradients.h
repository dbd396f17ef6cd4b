#pragma once

#include <utility>
#include <vector>

#include "sheaf/autograd/xnet.h"

namespace sheaf::detail {

/// Runs the backward pass and returns each leaf with its gradient, leaving `grad()` alone.
std::vector<std::pair<XTensor, XTensor>> LeafGradients(const XTensor& root, const XNet& net,
                                                       const XTensor& seed, bool keep_graph);

}  // namespace sheaf::detail

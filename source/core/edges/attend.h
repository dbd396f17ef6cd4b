#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// SoftmaxSum for bags from FromEdges or FromLists. The scores are `[edges]`, or `[edges, heads]`
/// for heads along dimension 1 of `x`.
XTensor SoftmaxSumOverEdges(const XTensor& x, const XTensor& scores, const Segments& edges);

}  // namespace sheaf::detail

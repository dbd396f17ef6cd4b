#pragma once

#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// Attention within consecutive bags, made of recorded operations. It holds all the scores.
XTensor PlainAttention(const XTensor& queries, const XTensor& keys, const XTensor& values,
                       const Segments& query_bags, const Segments& key_bags, double scale,
                       bool causal);

}  // namespace sheaf::detail

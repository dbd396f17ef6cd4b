// The two steps of AttentionPooling.
#pragma once

#include "sheaf/core/segment/segments.h"
#include "sheaf/nn/layers.h"

namespace sheaf::detail {

/// `score(content(x) * gate(x))`, where the first two have biases, Tanh and Sigmoid.
XTensor GatedScores(const XTensor& x, const nn::Linear& content, const nn::Linear& gate,
                    const nn::Linear& score);

/// PoolHeads, weighted by the softmax of `scores` in each bag.
XTensor PoolBySoftmax(const XTensor& x, const XTensor& scores, const Segments& bags);

}  // namespace sheaf::detail

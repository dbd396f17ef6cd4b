// The scores of AttentionPooling.
#pragma once

#include "sheaf/nn/layers.h"

namespace sheaf::detail {

/// `score(content(x) * gate(x))`, where the first two have biases, Tanh and Sigmoid.
XTensor GatedScores(const XTensor& x, const nn::Linear& content, const nn::Linear& gate,
                    const nn::Linear& score);

}  // namespace sheaf::detail

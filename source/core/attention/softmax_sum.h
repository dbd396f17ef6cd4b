#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

namespace detail {
XTensor SoftmaxSumOver(const XTensor& x, const XTensor& scores, const Axes& over);
}  // namespace detail

/// Attention pooling: the sum of `x` in each slice or bag, weighted by the softmax of `scores`
/// there. One that is empty, or whose scores are all -inf, gives 0.
///
/// The scores are a vector along what is summed, or have the first dimensions of `x`, with which
/// they broadcast. So `[rows, heads]` weights each head of `[rows, heads, width]`, and with
/// `[rows, 1, width]` every head pools the same rows. For bags from lists or edges they are
/// `[edges]` or `[edges, heads]`, in the order in which the edges were given.
template <Over O>
XTensor SoftmaxSum(const XTensor& x, const XTensor& scores, const O& over) {
  return detail::SoftmaxSumOver(x, scores, detail::Axes(over));
}

}  // namespace sheaf

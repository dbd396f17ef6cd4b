// Operations that give every member of a slice or bag a value. They refuse Segments in which some
// row is not in exactly one bag.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

namespace detail {
XTensor SoftmaxOver(const XTensor& x, const Axes& over);
XTensor LogSoftmaxOver(const XTensor& x, const Axes& over);
}  // namespace detail

/// exp(x), normalised to sum to 1 in each slice or bag; 0 in one that is all -inf.
inline XTensor Softmax(const XTensor& x) { return detail::SoftmaxOver(x, {}); }
template <Over O>
XTensor Softmax(const XTensor& x, const O& over) {
  return detail::SoftmaxOver(x, detail::Axes(over));
}

/// The logarithm of Softmax, accurate where that underflows.
inline XTensor LogSoftmax(const XTensor& x) { return detail::LogSoftmaxOver(x, {}); }
template <Over O>
XTensor LogSoftmax(const XTensor& x, const O& over) {
  return detail::LogSoftmaxOver(x, detail::Axes(over));
}

/// Repeats each bag's row of `y` for the bag's members, so `[bags, ...]` becomes `[N, ...]`.
XTensor Expand(const XTensor& y, const Segments& bags);

}  // namespace sheaf

// Operations that give every member of a slice or bag a value. They refuse Segments in which some
// row is not in exactly one bag. Only a vector needs nothing to work over.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The options of Softmax and LogSoftmax, which leave elements out as those of reductions do. Such
/// an element's softmax is 0.
struct SoftmaxOptions {
  /// Bool: a vector along what is normalised, or a tensor that has as many dimensions as the input
  /// and broadcasts to it.
  XTensor mask = {};
  /// Leaves out each element that is NaN.
  Flag skip_nan = false;
};

namespace detail {
XTensor SoftmaxOver(const XTensor& x, const Axes& over, const SoftmaxOptions& options = {});
XTensor LogSoftmaxOver(const XTensor& x, const Axes& over, const SoftmaxOptions& options = {});
}  // namespace detail

/// exp(x), normalised to sum to 1 in each slice or bag; 0 in one that is all -inf.
inline XTensor Softmax(const XTensor& x, const SoftmaxOptions& options = {}) {
  return detail::SoftmaxOver(x, detail::OnlyAxis("Softmax", x), options);
}
template <Over O>
XTensor Softmax(const XTensor& x, const O& over, const SoftmaxOptions& options = {}) {
  return detail::SoftmaxOver(x, detail::Axes(over), options);
}

/// The logarithm of Softmax, accurate where that underflows.
inline XTensor LogSoftmax(const XTensor& x, const SoftmaxOptions& options = {}) {
  return detail::LogSoftmaxOver(x, detail::OnlyAxis("LogSoftmax", x), options);
}
template <Over O>
XTensor LogSoftmax(const XTensor& x, const O& over, const SoftmaxOptions& options = {}) {
  return detail::LogSoftmaxOver(x, detail::Axes(over), options);
}

/// Repeats each bag's row of `y` for the bag's members, so `[bags, ...]` becomes `[N, ...]`. No
/// row may be in two bags. A row that is in none gets NaN, for which `y` must be of floats.
XTensor Expand(const XTensor& y, const Segments& bags);

}  // namespace sheaf

// Running results, in the shape of the input. With bags, each row must be in exactly one. Only a
// vector needs nothing to work over.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The options of scans.
struct ScanOptions {
  /// Runs from the end of each slice or bag, so that an element takes in those after it.
  Flag reverse = false;
};

namespace detail {
XTensor CumulativeSumOver(const XTensor& x, const Axes& over, const ScanOptions& options = {});
XTensor CumulativeLogSumExpOver(const XTensor& x, const Axes& over, const ScanOptions& options);
}  // namespace detail

/// Each element plus those before it in its slice or bag. Integers and Bool sum in Int64.
inline XTensor CumulativeSum(const XTensor& x, const ScanOptions& options = {}) {
  return detail::CumulativeSumOver(x, detail::OnlyAxis("CumulativeSum", x), options);
}
template <Over O>
XTensor CumulativeSum(const XTensor& x, const O& over, const ScanOptions& options = {}) {
  return detail::CumulativeSumOver(x, detail::Axes(over), options);
}

/// Log(CumulativeSum(Exp(x))), without overflow or underflow. An infinite result has no gradient.
inline XTensor CumulativeLogSumExp(const XTensor& x, const ScanOptions& options = {}) {
  return detail::CumulativeLogSumExpOver(x, detail::OnlyAxis("CumulativeLogSumExp", x), options);
}
template <Over O>
XTensor CumulativeLogSumExp(const XTensor& x, const O& over, const ScanOptions& options = {}) {
  return detail::CumulativeLogSumExpOver(x, detail::Axes(over), options);
}

}  // namespace sheaf

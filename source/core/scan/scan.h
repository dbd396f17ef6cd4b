#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

namespace detail {
XTensor CumulativeSumOver(const XTensor& x, const Axes& over);
}  // namespace detail

/// Each element plus those before it in its slice or bag, in the shape of `x`. Integers and Bool
/// sum in Int64. Each row must be in exactly one bag.
inline XTensor CumulativeSum(const XTensor& x) { return detail::CumulativeSumOver(x, {}); }
template <Over O>
XTensor CumulativeSum(const XTensor& x, const O& over) {
  return detail::CumulativeSumOver(x, detail::Axes(over));
}

}  // namespace sheaf

// Counts and ranks, over all the elements or over a dimension, Dims or Segments. They have no
// gradient, and -0 equals +0.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The rank that equal values get; the names and definitions are SciPy's.
enum class RankMethod { Average, Min, Max, Dense, Ordinal };

/// The options of Rank, given by name.
struct RankOptions {
  /// The mean of their ranks, the lowest, the highest, one more than the values before them have,
  /// or a rank each by their positions.
  RankMethod method = RankMethod::Average;
  /// Gives the largest value the rank 1.
  Flag descending = false;
  /// Leaves out the elements for which it is false, as that of a reduction does.
  XTensor mask = {};
  /// Leaves out each element that is NaN.
  Flag skip_nan = false;
};

namespace detail {
XTensor CountOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor CountDistinctOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor RankOver(const XTensor& x, const Axes& over, const RankOptions& options);
}  // namespace detail

/// How many elements are not left out, in Int64.
inline XTensor Count(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::CountOver(x, {}, options);
}
template <Over O>
XTensor Count(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::CountOver(x, detail::Axes(over), options);
}

/// How many different values they have, in Int64. Unless they are skipped, all NaNs are one value.
inline XTensor CountDistinct(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::CountDistinctOver(x, {}, options);
}
template <Over O>
XTensor CountDistinct(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::CountDistinctOver(x, detail::Axes(over), options);
}

/// Each element's rank in its slice or bag, from 1, in Float64. It is NaN for what is left out or
/// in no bag, and in a slice with a NaN that is not. No row may be in two bags. Only a vector needs
/// nothing to work over.
inline XTensor Rank(const XTensor& x, const RankOptions& options = {}) {
  return detail::RankOver(x, detail::OnlyAxis("Rank", x), options);
}
template <Over O>
XTensor Rank(const XTensor& x, const O& over, const RankOptions& options = {}) {
  return detail::RankOver(x, detail::Axes(over), options);
}

}  // namespace sheaf

// Reductions. Each goes over all the elements, or over a dimension, Dims or Segments, with which
// `[N, ...]` becomes `[bags, ...]`. NaN propagates, and the same input always gives the same bits.
#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The reductions that ReduceSegmented chooses among. ReduceSeveral takes the first six, Median and
/// Count.
enum class Reduction {
  Sum,
  Mean,
  Max,
  Min,
  Variance,
  Std,
  LogSumExp,
  Median,
  Mode,
  Product,
  Norm,
  IndexOfMax,
  IndexOfMin,
  First,
  Last,
  Count,
  CountDistinct,
};

namespace detail {
XTensor ReduceSumOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceProductOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceMeanOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceMaxOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceMinOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ArgMaxOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ArgMinOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceVarianceOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceStdOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceLogSumExpOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceNormOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceFirstOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceLastOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
}  // namespace detail

/// The sum, or with `weights` the weighted sum. Integers and Bool sum in Int64. Empty: 0.
inline XTensor ReduceSum(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceSumOver(x, {}, options);
}
template <Over O>
XTensor ReduceSum(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceSumOver(x, detail::Axes(over), options);
}

/// The product, which overflows only if the result does. Integers and Bool multiply in Int64.
/// Empty: 1.
inline XTensor ReduceProduct(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceProductOver(x, {}, options);
}
template <Over O>
XTensor ReduceProduct(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceProductOver(x, detail::Axes(over), options);
}

/// The mean of floats; with `weights` it divides by their total. Empty, or a total of 0: NaN.
inline XTensor ReduceMean(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceMeanOver(x, {}, options);
}
template <Over O>
XTensor ReduceMean(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceMeanOver(x, detail::Axes(over), options);
}

/// The largest value, whose gradient goes to the first of equals. Empty: -inf or the type's limit.
inline XTensor ReduceMax(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceMaxOver(x, {}, options);
}
template <Over O>
XTensor ReduceMax(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceMaxOver(x, detail::Axes(over), options);
}

/// The smallest value, whose gradient goes to the first of equals. Empty: +inf or the type's limit.
inline XTensor ReduceMin(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceMinOver(x, {}, options);
}
template <Over O>
XTensor ReduceMin(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceMinOver(x, detail::Axes(over), options);
}

/// The Int64 index of the first largest value or the first NaN; for bags, its row. Empty: -1.
inline XTensor ArgMax(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ArgMaxOver(x, {}, options);
}
template <Over O>
XTensor ArgMax(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ArgMaxOver(x, detail::Axes(over), options);
}

/// The Int64 index of the first smallest value or the first NaN; for bags, its row. Empty: -1.
inline XTensor ArgMin(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ArgMinOver(x, {}, options);
}
template <Over O>
XTensor ArgMin(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ArgMinOver(x, detail::Axes(over), options);
}

/// The sum of squared deviations from the mean, divided by n - `correction`. `weights` say how many
/// times each element counts. Empty: NaN.
inline XTensor ReduceVariance(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceVarianceOver(x, {}, options);
}
template <Over O>
XTensor ReduceVariance(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceVarianceOver(x, detail::Axes(over), options);
}

/// The square root of ReduceVariance, whose gradient is 0 where it is 0. Empty: NaN.
inline XTensor ReduceStd(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceStdOver(x, {}, options);
}
template <Over O>
XTensor ReduceStd(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceStdOver(x, detail::Axes(over), options);
}

/// log(sum(exp(x))), without overflow. Empty: -inf.
inline XTensor ReduceLogSumExp(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceLogSumExpOver(x, {}, options);
}
template <Over O>
XTensor ReduceLogSumExp(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceLogSumExpOver(x, detail::Axes(over), options);
}

/// sum(|x|^p)^(1/p), without overflow or underflow. Empty: 0.
inline XTensor ReduceNorm(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceNormOver(x, {}, options);
}
template <Over O>
XTensor ReduceNorm(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceNormOver(x, detail::Axes(over), options);
}

/// The first element that is not left out; in a list or among edges, by its place there. It gets
/// the gradient. Empty: NaN, or 0 for integers.
inline XTensor ReduceFirst(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceFirstOver(x, {}, options);
}
template <Over O>
XTensor ReduceFirst(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceFirstOver(x, detail::Axes(over), options);
}

/// The last one, in the same way.
inline XTensor ReduceLast(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceLastOver(x, {}, options);
}
template <Over O>
XTensor ReduceLast(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceLastOver(x, detail::Axes(over), options);
}

}  // namespace sheaf

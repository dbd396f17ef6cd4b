// Order statistics, over all the elements or over a dimension, Dims or Segments. They are exact.
// Equal values are ordered by position and -0 equals +0, so indices and gradients are the same on
// every device. For the mode and for sorting, all NaNs are one value that is greater than +inf.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// What ReduceMode gives for each slice.
struct [[nodiscard]] ModeResult {
  XTensor values;   ///< The smallest of the most frequent values. Empty: NaN, or 0 for integers.
  XTensor indices;  ///< Where it first is, as Int64; for bags, its row. Empty: -1.
  XTensor counts;   ///< How often it occurs, as Int64. Empty: 0.
};

/// What Sort and TopK give.
struct [[nodiscard]] SortResult {
  XTensor values;   ///< The values, in order.
  XTensor indices;  ///< Where each came from, as Int64; for bags, its row.
};

/// The options of Sort, given by name.
struct SortOptions {
  /// Puts the largest first.
  Flag descending = false;
};

/// The options of TopK, given by name.
struct TopKOptions {
  /// Takes the smallest values, smallest first.
  Flag smallest = false;
  /// What pads a slice of fewer than k; by default ReduceMax's or ReduceMin's empty value.
  std::optional<Scalar> empty = {};
  /// Leaves out the elements for which it is false, as that of a reduction does.
  XTensor mask = {};
  /// Leaves out each element that is NaN.
  Flag skip_nan = false;
};

/// One quantile; or a list of them, which gives the result a leading dimension; or a tensor with
/// one for each bag or slice.
class Quantiles {
 public:
  /// One quantile.
  Quantiles(double q) : list_{q}, is_list_(false) {}
  /// A list, even if it holds only one.
  Quantiles(std::initializer_list<double> list) : list_(list) {}
  Quantiles(std::vector<double> list) : list_(std::move(list)) {}
  /// Floats on the input's device: a vector along dimension 0 of the result, or a tensor that is
  /// one number or has as many dimensions as the result, and broadcasts to it. Where the result
  /// lies between two values, by Linear or Weibull, they get a gradient. On a GPU they are checked
  /// as indices are.
  Quantiles(const XTensor& tensor);

  /// The quantiles.
  const std::vector<double>& list() const { return list_; }
  /// Whether they were given as a list.
  bool is_list() const { return is_list_; }
  /// The tensor, or an undefined one; with a tensor the list is empty.
  const XTensor& tensor() const { return tensor_; }

 private:
  std::vector<double> list_;
  bool is_list_ = true;
  XTensor tensor_;
};

namespace detail {
ModeResult ReduceModeOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceMedianOver(const XTensor& x, const Axes& over, const ReduceOptions& options);
XTensor ReduceQuantileOver(const XTensor& x, const Quantiles& q, const Axes& over,
                           const ReduceOptions& options);
SortResult SortOver(const XTensor& x, const Axes& over, const SortOptions& options);
SortResult TopKOver(const XTensor& x, int64_t k, const Axes& over, const TopKOptions& options);
}  // namespace detail

/// The most frequent value, whose gradient goes to its first position.
inline ModeResult ReduceMode(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceModeOver(x, {}, options);
}
template <Over O>
ModeResult ReduceMode(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceModeOver(x, detail::Axes(over), options);
}

/// The quantiles `q`, each in [0, 1], by `method`. With `weights`, which get no gradient, it is the
/// first value whose cumulative weight reaches q times the total. NaN propagates. Empty: NaN.
inline XTensor ReduceQuantile(const XTensor& x, const Quantiles& q,
                              const ReduceOptions& options = {}) {
  return detail::ReduceQuantileOver(x, q, {}, options);
}
template <Over O>
XTensor ReduceQuantile(const XTensor& x, const Quantiles& q, const O& over,
                       const ReduceOptions& options = {}) {
  return detail::ReduceQuantileOver(x, q, detail::Axes(over), options);
}

/// The quantile 0.5: by default, of an even count, the mean of the middle two.
inline XTensor ReduceMedian(const XTensor& x, const ReduceOptions& options = {}) {
  return detail::ReduceMedianOver(x, {}, options);
}
template <Over O>
XTensor ReduceMedian(const XTensor& x, const O& over, const ReduceOptions& options = {}) {
  return detail::ReduceMedianOver(x, detail::Axes(over), options);
}

/// Sorts each slice stably into its own places. Each row must be in exactly one bag. Only a vector
/// needs nothing to work over, here and in TopK.
inline SortResult Sort(const XTensor& x, const SortOptions& options = {}) {
  return detail::SortOver(x, detail::OnlyAxis("Sort", x), options);
}
template <Over O>
SortResult Sort(const XTensor& x, const O& over, const SortOptions& options = {}) {
  return detail::SortOver(x, detail::Axes(over), options);
}

/// The k largest of each slice, largest first, in a dimension that takes the place of what is
/// reduced; for bags, `[bags, k, ...]`. Padding has the index -1.
inline SortResult TopK(const XTensor& x, int64_t k, const TopKOptions& options = {}) {
  return detail::TopKOver(x, k, detail::OnlyAxis("TopK", x), options);
}
template <Over O>
SortResult TopK(const XTensor& x, int64_t k, const O& over, const TopKOptions& options = {}) {
  return detail::TopKOver(x, k, detail::Axes(over), options);
}

}  // namespace sheaf

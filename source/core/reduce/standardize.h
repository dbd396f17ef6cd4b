#pragma once

#include "sheaf/core/reduce/over.h"

namespace sheaf {

/// The options of Standardize, given by name. The tensors broadcast to the input's shape.
struct StandardizeOptions {
  /// Added to the variance. If it is 0, a slice of equal values gives 0.
  double epsilon = 1e-5;
  /// Multiplies the standardised values.
  XTensor weight = {};
  /// Added last.
  XTensor bias = {};
  /// As in GraphNorm, only the mean times this is subtracted, and the variance is the mean square
  /// of what is left. It can vary only along the dimensions after those that are worked over.
  XTensor mean_scale = {};
};

namespace detail {
/// Unless `x` is empty, it gives `statistics` each slice's mean and variance, as
/// `[bags, 2, inner]` in at least 32 bits.
XTensor StandardizeOver(const XTensor& x, const Axes& over, const StandardizeOptions& options,
                        XTensor* statistics = nullptr);
}  // namespace detail

/// (x - mean) / sqrt(variance + epsilon) * weight + bias, with the mean and the variance of each
/// slice or bag. Each row must be in exactly one bag. Only a vector needs nothing to work over.
inline XTensor Standardize(const XTensor& x, const StandardizeOptions& options = {}) {
  return detail::StandardizeOver(x, detail::OnlyAxis("Standardize", x), options);
}
template <Over O>
XTensor Standardize(const XTensor& x, const O& over, const StandardizeOptions& options = {}) {
  return detail::StandardizeOver(x, detail::Axes(over), options);
}

}  // namespace sheaf

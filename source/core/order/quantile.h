// The arguments of quantiles, checked.
#pragma once

#include "sheaf/core/order/order.h"

namespace sheaf::detail {

/// Whether a quantile can lie between two elements.
inline bool Interpolates(QuantileMethod method) {
  using enum QuantileMethod;
  return method == Linear || method == Midpoint || method == Weibull;
}

/// Checks a list of quantiles and the method for an input of `dtype`, and returns the method.
QuantileMethod CheckQuantiles(const char* name, const Quantiles& quantiles, DataType dtype,
                              const ReduceOptions& options);

/// A tensor of quantiles in Float64, in a shape that broadcasts to `result`.
XTensor AlignQuantiles(const char* name, const XTensor& x, const XTensor& q, const Shape& result);

}  // namespace sheaf::detail

#pragma once

#include <vector>

#include "sheaf/core/reduce/reduce.h"

namespace sheaf {

namespace detail {
XTensor ReduceSeveralOver(const XTensor& x, const std::vector<Reduction>& reductions,
                          const Axes& over, const ReduceOptions& options);
}  // namespace detail

/// Any of Sum, Mean, Max, Min, Variance and Std of floats, in one pass, and one for the gradient;
/// and Median and Count, which is of the input's type here. They lie in the order given, along a
/// dimension that takes the place of what is reduced; for bags, `[bags, reductions, ...]`. It takes
/// `empty`, which leaves a count at 0, and `correction`.
inline XTensor ReduceSeveral(const XTensor& x, const std::vector<Reduction>& reductions,
                             const ReduceOptions& options = {}) {
  return detail::ReduceSeveralOver(x, reductions, {}, options);
}
template <Over O>
XTensor ReduceSeveral(const XTensor& x, const std::vector<Reduction>& reductions, const O& over,
                      const ReduceOptions& options = {}) {
  return detail::ReduceSeveralOver(x, reductions, detail::Axes(over), options);
}

}  // namespace sheaf

// Reductions of rows that are spread over the ranks. Each gives what the reduction of the ranks'
// tensors, end to end, would: the same bits on every rank. The tensors may differ in the lengths of
// what is reduced, and bag k of each rank is a part of the same bag. No rows travel. Gradients are
// as in collectives.h.
#pragma once

#include "sheaf/core/order/order.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/distributed/group.h"

namespace sheaf {

namespace detail {
const char* NameOf(const char* operation, Reduction reduction);
XTensor ReduceAcrossOver(const XTensor& x, Reduction reduction, const Axes& over,
                         const Group& group, const ReduceOptions& options,
                         const char* name = "ReduceAcross");
XTensor QuantileAcrossOver(const XTensor& x, const Quantiles& q, const Axes& over,
                           const Group& group, const ReduceOptions& options,
                           const char* name = "QuantileAcross");
}  // namespace detail

/// Any reduction but the mode, with that reduction's options.
inline XTensor ReduceAcross(const XTensor& x, Reduction reduction, const Group& group,
                            const ReduceOptions& options = {}) {
  return detail::ReduceAcrossOver(x, reduction, {}, group, options);
}
template <Over O>
XTensor ReduceAcross(const XTensor& x, Reduction reduction, const O& over, const Group& group,
                     const ReduceOptions& options = {}) {
  return detail::ReduceAcrossOver(x, reduction, detail::Axes(over), group, options);
}

/// Exactly ReduceQuantile, with its options.
inline XTensor QuantileAcross(const XTensor& x, const Quantiles& q, const Group& group,
                              const ReduceOptions& options = {}) {
  return detail::QuantileAcrossOver(x, q, {}, group, options);
}
template <Over O>
XTensor QuantileAcross(const XTensor& x, const Quantiles& q, const O& over, const Group& group,
                       const ReduceOptions& options = {}) {
  return detail::QuantileAcrossOver(x, q, detail::Axes(over), group, options);
}

}  // namespace sheaf

// The steps of collectives, for ranks that have agreed on them.
#pragma once

#include "sheaf/core/reduce/reduce.h"
#include "sheaf/distributed/group.h"

namespace sheaf::detail {

/// The Sum, Max or Min of the ranks' tensors, element by element, with no link. A sum of floats may
/// have a Float64 factor for each rank. Each rank reduces one part of the elements, and shares it.
XTensor Combined(const XTensor& x, Reduction reduction, const Group& group,
                 const XTensor& factors = {});

/// Their sum, with a link whose rule is collective.
XTensor Summed(const char* name, const XTensor& x, const Group& group);

/// The sum of the ranks' gradients of a collective's result, which was number `call` of the group.
XTensor SummedGradient(const char* name, int64_t call, const XTensor& grad, const Group& group);

/// The ranks' tensors end to end, in `shape` and with no link. Rank r's has `sizes[r]` elements.
XTensor Gathered(const XTensor& x, const std::vector<int64_t>& sizes, const Shape& shape,
                 const Group& group);

/// The same for as many numbers from each rank.
template <Element T>
std::vector<T> Gathered(const std::vector<T>& own, const Group& group) {
  const int64_t size = std::ssize(own);
  return Gathered(FromVector(own, {size}), std::vector(group.size(), size), {group.size(), size},
                  group)
      .template ToVector<T>();
}

}  // namespace sheaf::detail

#include "sheaf/core/fold/sum_to.h"

#include <utility>

#include "sheaf/core/fold/fold.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

XTensor SumTo(const XTensor& x, const Shape& shape, const XTensor& factors) {
  if (x.size() == shape.size()) {
    const XTensor whole = factors.defined() ? Map("Backward", Formula::Multiply, {x, factors}) : x;
    return x.shape() == shape ? whole : View(whole, shape);
  }
  const int added = x.order() - shape.order();
  const auto is_summed = [&](int dim) { return dim < added || shape[dim - added] == 1; };
  // One fold for each stretch of summed dimensions, from the innermost out.
  XTensor sum = x;
  XTensor weights =
      factors.defined() ? View(factors, WithOrder(factors.shape(), x.order())) : factors;
  int64_t inner = 1;
  for (int end = x.order(); end > 0;) {
    int first = end;
    while (first > 0 && is_summed(first - 1)) --first;
    if (first == end) {
      inner *= x.dim(--end);
      continue;
    }
    const Layout layout =
        Layout::Dense(SizeBetween(x.shape(), 0, first), SizeBetween(x.shape(), first, end), inner);
    if (layout.longest != 1) {
      const Slicing slicing{layout, nullptr, x.shape(), {layout.bags, inner}, first, end, {}};
      if (slicing.result.size() != shape.size()) {
        sum = Unpacked(sum);
        weights = Unpacked(weights);
      }
      sum = SumSlices(sum, slicing, std::exchange(weights, {}));
    }
    end = first;
  }
  return View(Converted(sum, x.dtype()), shape);
}

}  // namespace sheaf::detail

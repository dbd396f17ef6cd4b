#include "sheaf/core/reduce/fold.h"

#include <utility>

#include "sheaf/core/reduce/sum_to.h"
#include "sheaf/core/reduce/widen.h"
#include "sheaf/core/shape/rearrange.h"
#include "sheaf/tensor/state.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf::detail {
namespace {

Indices IndicesIn(const XTensor& indices) {
  return {DataOrNull(indices), indices.defined() && indices.dtype() == DataType::Int64};
}

}  // namespace

Folded FoldSlices(const Sliced& sliced, Fold fold, const FoldOptions& options, Extra extra) {
  const XTensor& x = sliced.x;
  const Slicing& slicing = sliced.slicing;
  if (IsHalf(x.dtype()) && !x.device().is_cuda()) {
    const NoGrad no_grad;
    Folded wide = FoldSlices({AtLeast32Bits(x), AtLeast32Bits(sliced.weights), slicing}, fold,
                             options, extra);
    if (wide.values.defined()) wide.values = Cast(wide.values, x.dtype());
    return wide;
  }
  const bool widens = GivesInt64(fold) && !IsFloat(x.dtype());
  Folded folded;
  if (extra != Extra::OnlyIndices) {
    folded.values = Empty(slicing.result, widens ? DataType::Int64 : x.dtype(), x.device());
  }
  const Weighting weighting(sliced.weights, slicing);
  FoldKernel kernel{fold,      options,           x.dtype(),       slicing.layout,
                    DataOf(x), weighting.operand, weighting.width, DataOrNull(folded.values)};
  if (extra == Extra::States) {
    folded.extra = Empty({FieldsOf(fold), slicing.result.size()}, x.dtype(), x.device());
    kernel.states = DataOf(folded.extra);
  } else if (extra != Extra::None) {
    const int64_t most = slicing.bags ? slicing.layout.rows : slicing.layout.longest;
    const bool compact = extra == Extra::CompactIndices && std::in_range<int32_t>(most);
    folded.extra = Empty(slicing.result, compact ? DataType::Int32 : DataType::Int64, x.device());
    kernel.indices = IndicesIn(folded.extra);
  }
  if (slicing.result.size() > 0) Launch(x.device(), kernel);
  return folded;
}

XTensor Spread(const XTensor& values, const Slicing& slicing, const XTensor& indices) {
  XTensor out = Empty(slicing.input, values.dtype(), values.device());
  Launch(out.device(), SpreadKernel{out.dtype(), slicing.layout, DataOf(values), IndicesIn(indices),
                                    DataOf(out)});
  return out;
}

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
        sum = AtLeast32Bits(sum);
        weights = AtLeast32Bits(weights);
      }
      sum = SumSlices(sum, slicing, std::exchange(weights, {}));
    }
    end = first;
  }
  return View(Cast(sum, x.dtype()), shape);
}

}  // namespace sheaf::detail

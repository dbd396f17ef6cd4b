#include "sheaf/core/fold/slicing.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/fold/by_keys.h"
#include "sheaf/core/map/map.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {

Layout Slicing::layout() const { return bags ? bags->LayoutOn(device, sizes.inner) : sizes; }
Layout Slicing::cells() const { return bags ? bags->CellsOn(device, sizes.inner) : sizes; }

Slicing OneSlice(const Shape& shape) {
  return {Layout::Dense(1, shape.size(), 1), nullptr, shape, Shape(), 0, shape.order(), {}};
}

Slicing InBags(const Shape& shape, const std::shared_ptr<const Bags>& bags, Device device) {
  const Layout layout = bags->SizesFor(SizeBetween(shape, 1, shape.order()));
  return {layout, bags, shape, WithRows(shape, {bags->size()}), 0, 1, {}, device};
}

Slicing Transposed(const Slicing& slicing) {
  return InBags(slicing.result, slicing.bags->TransposedOn(slicing.device), slicing.device);
}

Operand PerElement(const XTensor& x, const Slicing& slicing) {
  return {.data = DataOf(x), .row_stride = slicing.sizes.inner, .per_column = true};
}

Operand PerSlice(const XTensor& y, const Slicing& slicing, int plane) {
  const int64_t skipped = plane * slicing.result.size() * SizeOf(y.dtype());
  return {.data = static_cast<const char*>(DataOf(y)) + skipped,
          .bag_stride = slicing.sizes.inner,
          .per_column = true};
}

XTensor LengthsOfBags(const Slicing& slicing, DataType dtype) {
  const bool by_keys = ChooseRoute({Sought::Totals, slicing, dtype, slicing.device}) == Route::Keys;
  return by_keys ? CountKeys(slicing, dtype) : slicing.bags->LengthsOn(slicing.device, dtype);
}

Operand SliceLengths(const Slicing& slicing, Device /*device*/, DataType dtype) {
  if (!slicing.sizes.is_ragged()) return Constant(static_cast<double>(slicing.sizes.longest));
  return {.data = DataOf(LengthsOfBags(slicing, dtype)), .bag_stride = 1};
}

Operand Constant(double value) { return {.number = {"", value, DataType::Float64}}; }

Weighting::Weighting(const XTensor& weights, const Slicing& slicing, bool by_member)
    : width(slicing.sizes.inner), owner(weights) {
  if (!weights.defined()) return;
  const int order = slicing.input.order();
  const auto own = [&](int first, int end) { return SizeBetween(owner.shape(), first, end); };
  const auto full = [&](int first, int end) { return SizeBetween(slicing.input, first, end); };
  const auto uniform = [&](int first, int end) {
    return own(first, end) == 1 || own(first, end) == full(first, end);
  };
  int heads_end = order;
  while (heads_end > slicing.end && weights.dim(heads_end - 1) == 1) --heads_end;
  if (!uniform(0, slicing.first) || !(by_member || uniform(slicing.first, slicing.end)) ||
      !uniform(slicing.end, heads_end)) {
    owner = Broadcast(weights, slicing.input);
    heads_end = order;
  }
  const int64_t heads = own(slicing.end, order);
  operand.data = DataOf(owner);
  operand.by_member = by_member;
  operand.per_column = heads > 1 && heads == width;
  if (heads > 1 && !operand.per_column) {
    width = full(heads_end, order);
    operand.head_stride = 1;
  }
  operand.row_stride = own(slicing.first, slicing.end) > 1 ? heads : 0;
  if (slicing.bags) return;
  operand.bag_stride = (own(0, slicing.first) > 1 ? own(slicing.first, order) : 0) -
                       slicing.sizes.longest * operand.row_stride;
}

XTensor MapElements(const XTensor& like, const Slicing& slicing, Formula formula,
                    std::initializer_list<Operand> operands, int64_t width) {
  XTensor out = Empty(slicing.input, like.dtype(), like.device());
  if (out.size() == 0) return out;
  MapOperands(out, slicing.cells(), width > 0 ? width : slicing.sizes.inner, formula, operands);
  return out;
}

XTensor MapSlices(const XTensor& like, const Slicing& slicing, Formula formula,
                  std::initializer_list<Operand> operands) {
  XTensor out = Empty(slicing.result, like.dtype(), like.device());
  const Layout& layout = slicing.sizes;
  MapOperands(out, Layout::Dense(layout.bags, 1, layout.inner), layout.inner, formula, operands);
  return out;
}

}  // namespace sheaf::detail

#include "sheaf/core/map/map.h"

#include <algorithm>
#include <array>
#include <vector>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/map/kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// Adjacent dimensions of the result along which the same terms vary, merged into one.
struct MergedDim {
  int64_t length = 1;
  unsigned varying = 0;  ///< A bit for each term.
};

/// Innermost first.
struct MergedDims {
  std::array<MergedDim, Shape::kMaxOrder> at;
  int count = 0;
};

MergedDims MergeDims(const Shape& shape, const std::array<const XTensor*, kMostOperands>& tensors) {
  const auto is_full = [&](const XTensor* x) { return x == nullptr || x->size() == shape.size(); };
  if (std::ranges::all_of(tensors, is_full)) return {{MergedDim{shape.size(), ~0U}}, 1};
  MergedDims dims;
  for (int back = 1; back <= shape.order(); ++back) {
    const int64_t length = *(shape.end() - back);
    if (length == 1) continue;
    unsigned varying = 0;
    for (int i = 0; i < kMostOperands; ++i) {
      if (tensors[i] == nullptr) continue;
      const Shape& own = tensors[i]->shape();
      if (back <= own.order() && *(own.end() - back) != 1) varying |= 1U << i;
    }
    if (dims.count == 0 || dims.at[dims.count - 1].varying != varying) ++dims.count;
    dims.at[dims.count - 1] = {dims.at[dims.count - 1].length * length, varying};
  }
  return dims;
}

/// Up to three merged dimensions are the columns, the rows and the bags of a dense Layout. With
/// more, the terms are first copied out to the full shape, which leaves one.
void RunMap(const char* name, const XTensor& out, Formula formula,
            std::initializer_list<Term> terms) {
  const TensorState& result = TensorState::Of(out);
  MapKernel kernel{.formula = formula, .dtype = result.dtype, .out = DataToChange(out)};
  std::array<const XTensor*, kMostOperands> tensors = {};
  for (const Term& term : terms) {
    if (!term.tensor) kernel.operands[kernel.count].number = {name, term.number, result.dtype};
    tensors[kernel.count++] = term.tensor;
  }
  if (result.shape.size() == 0) return;
  MergedDims dims = MergeDims(result.shape, tensors);
  std::array<XTensor, kMostOperands> copies;
  if (dims.count > 3) {
    for (int i = 0; i < kernel.count; ++i) {
      if (tensors[i]) tensors[i] = &(copies[i] = Broadcast(*tensors[i], result.shape));
    }
    dims = MergeDims(result.shape, tensors);
  }
  const MergedDim &columns = dims.at[0], &rows = dims.at[1], &bags = dims.at[2];
  kernel.layout = Layout::Dense(bags.length, rows.length, columns.length);
  kernel.width = columns.length;
  for (int i = 0; i < kernel.count; ++i) {
    if (tensors[i] == nullptr) continue;
    const auto varies = [i](const MergedDim& dim) { return (dim.varying >> i & 1) != 0; };
    const int64_t row_size = varies(columns) ? columns.length : 1;
    const int64_t bag_size = varies(rows) ? rows.length * row_size : row_size;
    Operand& operand = kernel.operands[i];
    operand.data = DataOf(*tensors[i]);
    operand.per_column = varies(columns);
    operand.row_stride = varies(rows) ? row_size : 0;
    // Row numbers run on through the bags, so each bag takes its rows' strides back.
    operand.bag_stride = (varies(bags) ? bag_size : 0) - rows.length * operand.row_stride;
  }
  Launch(result.device, kernel);
}

}  // namespace

const XTensor& TensorOf(const Term& term) { return term.tensor ? *term.tensor : Nothing(); }

XTensor Map(const char* name, Formula formula, std::initializer_list<Term> terms) {
  const XTensor& first =
      *std::find_if(terms.begin(), terms.end(), [](const Term& t) { return t.tensor; })->tensor;
  CheckNumeric(name, first);
  Shape shape = first.shape();
  for (const Term& term : terms) {
    if (term.tensor == nullptr || term.tensor == &first) continue;
    CheckAlike(name, first, *term.tensor);
    if (term.tensor->shape() == shape) continue;
    const std::optional<Shape> common = BroadcastShape(shape, term.tensor->shape());
    if (!common) Fail(name, "shapes ", shape, " and ", term.tensor->shape(), " do not broadcast");
    shape = *common;
  }
  XTensor out = Empty(shape, first.dtype(), first.device());
  RunMap(name, out, formula, terms);
  return out;
}

void MapInto(const char* name, const XTensor& out, Formula formula,
             std::initializer_list<Term> terms) {
  CheckNumeric(name, out);
  for (const Term& term : terms) {
    if (term.tensor == nullptr) continue;
    CheckAlike(name, out, *term.tensor);
    if (BroadcastShape(out.shape(), term.tensor->shape()) != out.shape()) {
      Fail(name, "shape ", term.tensor->shape(), " does not broadcast to ", out.shape());
    }
  }
  RunMap(name, out, formula, terms);
}

void MapOperands(const XTensor& out, const Layout& layout, int64_t width, Formula formula,
                 std::initializer_list<Operand> operands) {
  MapKernel kernel{formula, out.dtype(), layout, width, DataOf(out)};
  for (const Operand& operand : operands) kernel.operands[kernel.count++] = operand;
  if (!layout.is_ragged() && layout.longest == 1) {
    // Bags of one row are the rows of one bag.
    kernel.layout = Layout::Dense(1, layout.bags, layout.inner);
    for (Operand& operand : kernel.operands) {
      operand.row_stride += std::exchange(operand.bag_stride, 0);
    }
  } else if (!layout.is_ragged() && layout.inner == 1) {
    // Equal bags of single numbers are better seen as rows, which vectors dim along.
    kernel.layout = Layout::Dense(1, layout.bags, layout.longest);
    kernel.width = layout.longest;
    for (Operand& operand : kernel.operands) {
      operand.per_column = operand.row_stride != 0;
      operand.row_stride =
          operand.row_stride * layout.longest + std::exchange(operand.bag_stride, 0);
    }
  }
  Launch(out.device(), kernel);
}

}  // namespace sheaf::detail

#include "sheaf/core/copy/copy.h"

#include "sheaf/core/copy/kernels.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// A copy of shape `shape` that steps through `x` by `strides`.
XTensor CopyStrided(const XTensor& x, const Shape& shape, const std::vector<int64_t>& strides) {
  XTensor y = Empty(shape, x.dtype(), x.device());
  StridedKernel kernel{DataOf(y), DataOf(x), x.dtype(), y.size()};
  Strides& walk = kernel.strides;
  for (int dim = shape.order() - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    const int last = walk.order - 1;
    if (last >= 0 && walk.steps[last] * walk.lengths[last].divisor() == strides[dim]) {
      walk.lengths[last] = Divider(walk.lengths[last].divisor() * shape[dim]);
    } else {
      walk.lengths[walk.order] = Divider(shape[dim]);
      walk.steps[walk.order++] = strides[dim];
    }
  }
  LaunchLoop(x.device(), kernel);
  return y;
}

}  // namespace

XTensor Filled(const Shape& shape, DataType dtype, Device device, const Number& value) {
  XTensor x = Empty(shape, dtype, device);
  LaunchLoop(device, FillKernel{DataOf(x), dtype, x.size(), value});
  return x;
}

XTensor Counting(int64_t count, DataType dtype, Device device) {
  XTensor x = Empty({count}, dtype, device);
  LaunchLoop(device, RangeKernel{DataOf(x), dtype, count});
  return x;
}

XTensor Converted(const XTensor& x, DataType dtype) {
  if (x.dtype() == dtype) return x;
  XTensor y = Empty(x.shape(), dtype, x.device());
  LaunchLoop(x.device(), CastKernel{DataOf(y), dtype, DataOf(x), x.dtype(), x.size()});
  return y;
}

XTensor Broadcast(const XTensor& x, const Shape& shape) {
  if (x.size() == shape.size()) return View(x, shape);
  std::vector<int64_t> strides(shape.order() - x.order(), 0);
  for (int dim = 0; dim < x.order(); ++dim) {
    strides.push_back(x.dim(dim) == 1 ? 0 : SizeBetween(x.shape(), dim + 1, x.order()));
  }
  return CopyStrided(x, shape, strides);
}

XTensor Permuted(const XTensor& x, const std::vector<int>& order) {
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
  for (const int dim : order) {
    dims.push_back(x.dim(dim));
    strides.push_back(SizeBetween(x.shape(), dim + 1, x.order()));
  }
  return CopyStrided(x, dims, strides);
}

XTensor Transposed(const XTensor& x, int64_t rows, int64_t columns) {
  XTensor y = Empty({columns, rows}, x.dtype(), x.device());
  Launch(x.device(), TransposeKernel{rows, columns, SizeOf(x.dtype()), DataOf(x), DataOf(y)});
  return y;
}

std::vector<int> InverseOrder(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int>(i);
  return inverse;
}

XTensor TakeRows(const XTensor& x, const XTensor& rows) {
  XTensor y = Empty(WithRows(x.shape(), rows.shape()), x.dtype(), x.device());
  const int64_t row_bytes = SizeBetween(x.shape(), 1, x.order()) * SizeOf(x.dtype());
  LaunchLoop(x.device(),
             TakeRowsKernel{DataOf(y), DataOf(x), rows.data<int64_t>(), rows.size(), row_bytes});
  return y;
}

void CopyAlong(int dim, int64_t length, const XTensor& to, int64_t to_first, const XTensor& from,
               int64_t from_first) {
  const int64_t bytes = SizeBetween(to.shape(), dim + 1, to.order()) * SizeOf(to.dtype());
  LaunchLoop(to.device(),
             RectangleKernel{static_cast<char*>(DataOf(to)) + to_first * bytes,
                             static_cast<const char*>(DataOf(from)) + from_first * bytes,
                             SizeBetween(to.shape(), 0, dim), length * bytes, to.dim(dim) * bytes,
                             from.dim(dim) * bytes});
}

}  // namespace sheaf::detail

#include "sheaf/core/shape/rearrange.h"

#include <functional>
#include <numeric>

#include "sheaf/core/shape/kernels.h"
#include "sheaf/tensor/record.h"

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

XTensor Broadcast(const XTensor& x, const Shape& shape) {
  if (x.size() == shape.size()) return View(x, shape);
  std::vector<int64_t> strides(shape.order() - x.order(), 0);
  for (int dim = 0; dim < x.order(); ++dim) {
    strides.push_back(x.dim(dim) == 1 ? 0 : SizeBetween(x.shape(), dim + 1, x.order()));
  }
  return CopyStrided(x, shape, strides);
}

XTensor Reorder(const XTensor& x, const std::vector<int>& order) {
  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
  for (const int dim : order) {
    dims.push_back(x.dim(dim));
    strides.push_back(SizeBetween(x.shape(), dim + 1, x.order()));
  }
  return Record("Permute", CopyStrided(x, dims, strides), {x}, {},
                [order](const Step& step) { return Reorder(step.grad, InverseOrder(order)); });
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

Shape WithLength(const Shape& shape, int dim, int64_t length) {
  std::vector<int64_t> dims(shape.begin(), shape.end());
  dims[dim] = length;
  return dims;
}

Shape WithOrder(const Shape& shape, int order) {
  std::vector<int64_t> dims(order - shape.order(), 1);
  dims.insert(dims.end(), shape.begin(), shape.end());
  return dims;
}

Shape WithRows(const Shape& shape, const Shape& rows) {
  std::vector<int64_t> dims(rows.begin(), rows.end());
  dims.insert(dims.end(), shape.begin() + 1, shape.end());
  return dims;
}

int64_t SizeBetween(const Shape& shape, int first, int end) {
  return std::accumulate(shape.begin() + first, shape.begin() + end, int64_t{1},
                         std::multiplies<>());
}

}  // namespace sheaf::detail

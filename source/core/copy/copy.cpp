#include "sheaf/core/copy/copy.h"

#include <algorithm>
#include <optional>

#include "sheaf/core/copy/kernels.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// Smaller matrices lie within a few cache lines, and need no tiles.
constexpr int64_t kSmallestTiled = 512;

/// Makes neighbours that stay together one element, of up to 16 bytes.
void Widen(StridedKernel& kernel) {
  const Strides old = kernel.strides;
  if (old.steps[0] != 1) return;
  int64_t together = 16 / kernel.element_bytes;
  while (old.lengths[0].divisor() % together != 0 ||
         !IsAligned(kernel.in, together * kernel.element_bytes))
    together /= 2;
  kernel.element_bytes *= together;
  kernel.count /= together;
  kernel.strides = {};
  if (old.lengths[0].divisor() > together)
    kernel.strides.Append(old.lengths[0].divisor() / together, 1);
  for (int dim = 1; dim < old.order; ++dim)
    kernel.strides.Append(old.lengths[dim].divisor(), old.steps[dim] / together);
}

/// The same copy in tiles, if the source's innermost dimension is not the result's.
std::optional<TransposeKernel> AsTranspose(const StridedKernel& kernel) {
  const Strides& walk = kernel.strides;
  const int turned =
      static_cast<int>(std::find(walk.steps, walk.steps + walk.order, 1) - walk.steps);
  if (turned == 0 || turned == walk.order || walk.steps[0] == 0) return std::nullopt;
  TransposeKernel tiled{walk.lengths[0].divisor(),
                        walk.lengths[turned].divisor(),
                        walk.steps[0],
                        0,
                        kernel.element_bytes,
                        kernel.in,
                        kernel.out};
  if (tiled.rows * tiled.inner < kSmallestTiled) return std::nullopt;
  tiled.matrices = kernel.count / (tiled.rows * tiled.inner);
  int64_t out_step = tiled.rows;
  for (int dim = 1; dim < walk.order; out_step *= walk.lengths[dim++].divisor()) {
    if (dim == turned) {
      tiled.out_pitch = out_step;
      continue;
    }
    tiled.in_starts.Append(walk.lengths[dim].divisor(), walk.steps[dim]);
    tiled.out_starts.Append(walk.lengths[dim].divisor(), out_step);
  }
  return tiled;
}

/// A copy of shape `shape` that steps through `x` by `strides`.
XTensor CopyStrided(const XTensor& x, const Shape& shape, const std::vector<int64_t>& strides) {
  XTensor y = Empty(shape, x.dtype(), x.device());
  if (y.size() == 0) return y;
  StridedKernel kernel{DataOf(y), DataOf(x), SizeOf(x.dtype()), y.size()};
  Strides& walk = kernel.strides;
  for (int dim = shape.order() - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    const int last = walk.order - 1;
    if (last >= 0 && walk.steps[last] * walk.lengths[last].divisor() == strides[dim]) {
      walk.lengths[last] = Divider(walk.lengths[last].divisor() * shape[dim]);
    } else {
      walk.Append(shape[dim], strides[dim]);
    }
  }
  Widen(kernel);
  const std::optional<TransposeKernel> tiled = AsTranspose(kernel);
  tiled ? Launch(x.device(), *tiled) : Launch(x.device(), kernel);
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
  return CopyStrided(x, {columns, rows}, {1, columns});
}

std::vector<int> InverseOrder(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int>(i);
  return inverse;
}

XTensor TakeRows(const XTensor& x, const XTensor& rows) {
  XTensor y = Empty(WithRows(x.shape(), rows.shape()), x.dtype(), x.device());
  const int64_t row_bytes = SizeBetween(x.shape(), 1, x.order()) * SizeOf(x.dtype());
  Launch(x.device(),
         TakeRowsKernel{DataOf(y), DataOf(x), rows.data<int64_t>(), rows.size(), row_bytes});
  return y;
}

void CopyAlong(int dim, int64_t length, const XTensor& to, int64_t to_first, const XTensor& from,
               int64_t from_first) {
  const int64_t bytes = SizeBetween(to.shape(), dim + 1, to.order()) * SizeOf(to.dtype());
  Launch(to.device(), RectangleKernel{static_cast<char*>(DataOf(to)) + to_first * bytes,
                                      static_cast<const char*>(DataOf(from)) + from_first * bytes,
                                      SizeBetween(to.shape(), 0, dim), length * bytes,
                                      to.dim(dim) * bytes, from.dim(dim) * bytes});
}

}  // namespace sheaf::detail

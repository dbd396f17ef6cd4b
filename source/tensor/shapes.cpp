#include "sheaf/tensor/shapes.h"

#include <functional>
#include <numeric>

namespace sheaf::detail {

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

std::optional<Shape> BroadcastShape(const Shape& a, const Shape& b) {
  if (a.order() < b.order()) return BroadcastShape(b, a);
  if (a == b) return a;
  std::vector<int64_t> dims(a.begin(), a.end());
  auto dim = dims.end() - b.order();
  for (const int64_t length : b) {
    if (*dim == 1) *dim = length;
    if (*dim++ != length && length != 1) return std::nullopt;
  }
  return dims;
}

}  // namespace sheaf::detail

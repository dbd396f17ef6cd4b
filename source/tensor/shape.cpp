#include "sheaf/tensor/shape.h"

#include <algorithm>

#include "sheaf/tensor/checks.h"

namespace sheaf {

Shape::Shape(const int64_t* dims, size_t order) : order_(static_cast<int>(order)) {
  // Leaves room to count bytes, and to multiply any of the lengths, in an int64_t.
  constexpr int64_t kMaxSize = int64_t{1} << 59;
  if (order > kMaxOrder) detail::Fail("Shape", order, " dimensions are more than ", kMaxOrder);
  std::copy_n(dims, order, dims_.begin());
  int64_t extent = 1;
  for (const int64_t length : *this) {
    if (length < 0) detail::Fail("Shape", *this, " has the negative length ", length);
    if (__builtin_mul_overflow(extent, std::max<int64_t>(length, 1), &extent) ||
        extent > kMaxSize) {
      detail::Fail("Shape", "the size of ", *this, " overflows");
    }
    size_ *= length;
  }
}

int64_t Shape::operator[](int dim) const { return dims_[detail::CheckDim("Shape", dim, *this)]; }

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << detail::Listed(shape);
}

}  // namespace sheaf

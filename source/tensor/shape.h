#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <vector>

namespace sheaf {

/// The lengths of a tensor's dimensions, outermost first.
class Shape {
 public:
  /// The most dimensions that a tensor can have.
  static constexpr int kMaxOrder = 8;

  /// The shape of a single number, which has no dimensions.
  Shape() = default;
  /// A shape from a braced list; negative lengths and sizes above 2^59 are refused.
  Shape(std::initializer_list<int64_t> dims) : Shape(dims.begin(), dims.size()) {}
  /// A shape from a vector, checked in the same way.
  Shape(const std::vector<int64_t>& dims) : Shape(dims.data(), dims.size()) {}

  /// The number of dimensions.
  int order() const { return order_; }
  /// The number of elements.
  int64_t size() const { return size_; }
  /// The length of dimension `dim`, which counts from the end if negative.
  int64_t operator[](int dim) const;

  /// The start of the lengths, for iteration.
  const int64_t* begin() const { return dims_.data(); }
  /// The end of the lengths.
  const int64_t* end() const { return dims_.data() + order_; }

  /// Whether the shapes have the same dimensions.
  bool operator==(const Shape&) const = default;

 private:
  Shape(const int64_t* dims, size_t order);

  int order_ = 0;
  int64_t size_ = 1;
  std::array<int64_t, kMaxOrder> dims_ = {};
};

/// Writes a shape as `[4, 2]`.
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace sheaf

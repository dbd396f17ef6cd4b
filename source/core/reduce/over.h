// What a reduction goes over, and its options.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "sheaf/core/segment/segments.h"
#include "sheaf/tensor/xtensor.h"

namespace sheaf {

/// Several dimensions, reduced together; negative ones count from the end.
class Dims {
 public:
  /// These dimensions, in any order.
  explicit Dims(std::initializer_list<int> dims) : dims_(dims) {}
  explicit Dims(std::vector<int> dims) : dims_(std::move(dims)) {}

  /// The dimensions as they were given.
  const std::vector<int>& list() const { return dims_; }

 private:
  std::vector<int> dims_;
};

/// What to work over, chosen at run time. With none of the three, it is all the elements.
using AnyOver = std::variant<std::monostate, int, Dims, Segments>;

/// The second argument of a reduction: a dimension, Dims or Segments, or AnyOver.
template <class O>
concept Over = (std::integral<O> && !std::same_as<O, bool>) || std::same_as<O, Dims> ||
               std::same_as<O, Segments> || std::same_as<O, AnyOver>;

/// An option that takes only `true` or `false`, so that `{0}` is never mistaken for options.
class Flag {
 public:
  /// Holds `value`.
  template <std::same_as<bool> B>
  Flag(B value) : value_(value) {}

  /// The value.
  explicit operator bool() const { return value_; }

 private:
  bool value_;
};

/// How a quantile between two values is found; the names and definitions are NumPy's.
enum class QuantileMethod { Linear, Lower, Higher, Nearest, Midpoint, Weibull, InvertedCdf };

/// The options of reductions, given by name. A reduction refuses one that it cannot honour.
struct ReduceOptions {
  /// Keeps each reduced dimension, with length 1. Not for bags.
  Flag keep_dim = false;
  /// The result for an empty bag or dimension.
  std::optional<Scalar> empty = {};
  /// For sums, means, moments and quantiles: a vector along what is reduced, or a tensor that has
  /// as many dimensions as the input and broadcasts to its shape.
  XTensor weights = {};
  /// Variances and standard deviations divide by n - correction; 0 by default.
  std::optional<double> correction = {};
  /// The order of a norm, above 0 and possibly infinite; 2 by default.
  std::optional<double> p = {};
  /// For quantiles: Linear by default, and InvertedCdf with weights.
  std::optional<QuantileMethod> method = {};
  /// For sums and means over edges or lists: a weight for each edge in the order given, `[edges]`,
  /// or for each edge and each head along dimension 1 of the input, `[edges, heads]`.
  XTensor edge_weights = {};
  /// Bool, in a shape that `weights` could have. An element for which it is false is left out: it
  /// counts for nothing and gets no gradient, and a slice with none left is empty.
  XTensor mask = {};
  /// Leaves out each element of the input that is NaN, in the same way.
  Flag skip_nan = false;
};

namespace detail {

/// Any Over, or with none of them all the elements, for the length of one call.
struct Axes {
  Axes() = default;
  explicit Axes(std::integral auto one) : dim(static_cast<int64_t>(one)) {}
  explicit Axes(const Dims& several) : dims(&several) {}
  explicit Axes(const Segments& bags) : segments(&bags) {}
  explicit Axes(const AnyOver& any)
      : dims(std::get_if<Dims>(&any)), segments(std::get_if<Segments>(&any)) {
    if (const int* const one = std::get_if<int>(&any)) dim = *one;
  }

  std::optional<int64_t> dim;
  const Dims* dims = nullptr;
  const Segments* segments = nullptr;
};

/// All the elements of a number or a vector. With more dimensions, other libraries would keep the
/// rows apart, so that is refused.
Axes OnlyAxis(const char* operation, const XTensor& x);

}  // namespace detail
}  // namespace sheaf

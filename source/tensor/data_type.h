#pragma once

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace sheaf {

/// The type of a tensor's elements.
enum class DataType { Float32, Float64, Float16, BFloat16, Int32, Int64, Bool };

/// Writes a type's name, such as `Float32`.
std::ostream& operator<<(std::ostream& out, DataType dtype);

/// A C++ type that tensors are made from and read into.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, int32_t> ||
    std::same_as<T, int64_t> || std::same_as<T, bool>;

namespace detail {

template <Element T>
inline constexpr DataType kTypeOf = std::same_as<T, float>     ? DataType::Float32
                                    : std::same_as<T, double>  ? DataType::Float64
                                    : std::same_as<T, int32_t> ? DataType::Int32
                                    : std::same_as<T, int64_t> ? DataType::Int64
                                                               : DataType::Bool;

struct Number;

}  // namespace detail

/// A C++ integer or float, held exactly until it takes the type of the tensor that it meets.
class Scalar {
 public:
  /// Holds `value`.
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) {
      whole_ = static_cast<int64_t>(value);
      is_whole_ = std::is_signed_v<T> || whole_ >= 0;
    }
  }

 private:
  friend struct detail::Number;

  double real_;
  int64_t whole_ = 0;
  bool is_whole_ = false;
};

}  // namespace sheaf

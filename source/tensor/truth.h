#pragma once

#include <cstdint>
#include <type_traits>

#include "sheaf/tensor/shared.h"

namespace sheaf::detail {

/// An element of a Bool tensor. Wrapped memory can hold any byte, and all but 0 are true; reading
/// such a byte as a `bool` would be undefined.
struct Truth {
  Truth() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  SHEAF_SHARED Truth(T number) : byte(number != 0) {}

  SHEAF_SHARED operator bool() const { return byte != 0; }

  uint8_t byte;
};

/// Whether a stored `T` is an integer or a Truth.
template <class T>
inline constexpr bool kIsWhole = std::is_integral_v<T> || std::is_same_v<T, Truth>;

}  // namespace sheaf::detail

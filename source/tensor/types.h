// What the library needs to know about each DataType.
#pragma once

#include <cstdint>
#include <type_traits>

#include "sheaf/tensor/data_type.h"
#include "sheaf/tensor/fail.h"
#include "sheaf/tensor/half.h"

namespace sheaf::detail {

constexpr bool IsFloat(DataType dtype) {
  return dtype != DataType::Int32 && dtype != DataType::Int64 && dtype != DataType::Bool;
}

constexpr bool IsHalf(DataType dtype) {
  return dtype == DataType::Float16 || dtype == DataType::BFloat16;
}

constexpr bool IsInteger(DataType dtype) {
  return dtype == DataType::Int32 || dtype == DataType::Int64;
}

constexpr int64_t SizeOf(DataType dtype) {
  switch (dtype) {
    case DataType::Bool:
      return 1;
    case DataType::Float16:
    case DataType::BFloat16:
      return 2;
    case DataType::Float32:
    case DataType::Int32:
      return 4;
    default:
      return 8;
  }
}

/// The highest or the lowest value of a type; infinite for floats.
Scalar LimitOf(DataType dtype, bool highest);

template <class T>
constexpr DataType TypeOf() {
  if constexpr (kIsHalf<T>) {
    return std::is_same_v<T, Float16> ? DataType::Float16 : DataType::BFloat16;
  } else {
    return kTypeOf<Widened<T>>;
  }
}

/// Calls `visit` with a zero of the one of `Types` that `dtype` names.
template <class... Types, class Visitor>
void VisitAmong(DataType dtype, const Visitor& visit) {
  if (!((dtype == TypeOf<Types>() && (visit(Types{}), true)) || ...)) {
    Fail("Sheaf", "this operation has no kernel for ", dtype);
  }
}

template <class Visitor>
void VisitFloat(DataType dtype, const Visitor& visit) {
  VisitAmong<float, double>(dtype, visit);
}

template <class Visitor>
void VisitNumeric(DataType dtype, const Visitor& visit) {
  VisitAmong<float, double, int32_t, int64_t>(dtype, visit);
}

template <class Visitor>
void VisitType(DataType dtype, const Visitor& visit) {
  VisitAmong<float, double, Float16, BFloat16, int32_t, int64_t, Truth>(dtype, visit);
}

/// Calls `visit` with an unsigned zero of so many bytes, for kernels that only move elements.
template <class Visitor>
void VisitWidth(int64_t bytes, const Visitor& visit) {
  switch (bytes) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    case 8:
      return visit(uint64_t{});
    default:
      return visit(__uint128_t{});
  }
}

/// A Scalar that is known to suit a tensor's type.
struct Number {
  Number() = default;
  /// Refuses a value that an integer or Bool type cannot hold exactly.
  Number(const char* operation, Scalar value, DataType dtype);

  template <class T>
  T As() const {
    return kIsWhole<T> ? static_cast<T>(whole) : static_cast<T>(real);
  }

  double real = 0;
  int64_t whole = 0;
};

}  // namespace sheaf::detail

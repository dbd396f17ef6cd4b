// The arrays of other libraries, which have more types than tensors do.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf::operations {

/// Those of DataType, in its order, and then the integers that it lacks.
enum class Type {
  Float32,
  Float64,
  Float16,
  BFloat16,
  Int32,
  Int64,
  Bool,
  Int8,
  Int16,
  UInt8,
  UInt16,
  UInt32,
  UInt64
};

/// The same type.
constexpr Type TypeFor(DataType dtype) { return static_cast<Type>(dtype); }
/// Whether it is one of the four types of floats.
constexpr bool IsFloating(Type type) { return type < Type::Int32; }
/// NumPy's name for it.
std::string_view NameOf(Type type);
/// The type of that name, if there is one.
std::optional<Type> TypeNamed(std::string_view name);
/// The type itself if tensors have it, and otherwise one of the same width.
DataType CarrierOf(Type type);

/// Elements of any Type. It may be undefined, as a tensor may.
struct Array {
  Array() = default;
  /// The tensor, of its own type.
  Array(XTensor x) : bits(std::move(x)), type(bits.defined() ? TypeFor(bits.dtype()) : Type()) {}
  /// `x` is of the type's carrier.
  Array(XTensor x, Type of) : bits(std::move(x)), type(of) {}

  bool defined() const { return bits.defined(); }

  XTensor bits;
  Type type = Type::Float32;
};

using Arrays = std::vector<Array>;

/// The same values in a type that tensors have. Those of UInt64 must fit Int64, and a GPU is waited
/// for to check that.
XTensor Widened(const Array& x);

/// The values of `x`, which must fit, in `type`.
Array Narrowed(const XTensor& x, Type type);

/// A 64-bit array in 32 bits, unless a value would then be off by 1 or more. It waits for a GPU.
Array In32BitsIfTheyHold(const Array& x);

/// Where the elements start. Unlike `data()`, it does not count as a use on any stream.
void* AddressOf(const XTensor& x);

}  // namespace sheaf::operations

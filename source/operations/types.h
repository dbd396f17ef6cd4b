// What the layer needs to know about each Type.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "sheaf/operations/array.h"

namespace sheaf::operations {

struct Traits {
  std::string_view name;
  DataType carrier;
  DataType held_in;  ///< What Widened gives.
  /// The limits of an integer that tensors lack. The Int64 -1 is the highest UInt64.
  int64_t lowest = 0, highest = 0;
};

inline const Traits& TraitsOf(Type type) {
  using enum DataType;
  static constexpr std::array<Traits, 13> kAll = {{{"float32", Float32, Float32},
                                                   {"float64", Float64, Float64},
                                                   {"float16", Float16, Float16},
                                                   {"bfloat16", BFloat16, BFloat16},
                                                   {"int32", Int32, Int32},
                                                   {"int64", Int64, Int64},
                                                   {"bool", Bool, Bool},
                                                   {"int8", Bool, Int32, INT8_MIN, INT8_MAX},
                                                   {"int16", Float16, Int32, INT16_MIN, INT16_MAX},
                                                   {"uint8", Bool, Int32, 0, UINT8_MAX},
                                                   {"uint16", Float16, Int32, 0, UINT16_MAX},
                                                   {"uint32", Int32, Int64, 0, UINT32_MAX},
                                                   {"uint64", Int64, Int64, 0, -1}}};
  return kAll.at(static_cast<size_t>(type));
}

/// Whether tensors have it.
constexpr bool IsOwn(Type type) { return type <= Type::Bool; }

/// Whether it is an integer that Float32 cannot hold.
constexpr bool IsLong(Type type) {
  return type == Type::Int32 || type == Type::Int64 || type >= Type::UInt32;
}

/// Whether the bits of some UInt64 are those of a negative Int64. It waits for a GPU.
bool HasWrapped(const XTensor& bits);

}  // namespace sheaf::operations

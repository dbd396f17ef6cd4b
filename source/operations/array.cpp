#include "sheaf/operations/array.h"

#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/operations/kernels.h"
#include "sheaf/operations/types.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {

using namespace detail;

std::string_view NameOf(Type type) { return TraitsOf(type).name; }
DataType CarrierOf(Type type) { return TraitsOf(type).carrier; }

std::optional<Type> TypeNamed(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Type::UInt64); ++i) {
    if (NameOf(static_cast<Type>(i)) == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

bool HasWrapped(const XTensor& bits) { return ReduceMin(bits).Item<int64_t>() < 0; }

XTensor Widened(const Array& x) {
  if (x.type == Type::UInt64 && HasWrapped(x.bits))
    Fail("Sheaf", "uint64 values from 2^63 on do not fit int64");
  if (IsOwn(x.type) || x.type == Type::UInt64) return x.bits;
  XTensor wide = Empty(x.bits.shape(), TraitsOf(x.type).held_in, x.bits.device());
  LaunchLoop(wide.device(), ResizeKernel{x.type, true, wide.size(), DataOf(x.bits), DataOf(wide)});
  return wide;
}

Array Narrowed(const XTensor& x, Type type) {
  const XTensor wide = Cast(x, TraitsOf(type).held_in);
  if (IsOwn(type) || type == Type::UInt64) return {wide, type};
  const XTensor bits = Empty(x.shape(), CarrierOf(type), x.device());
  LaunchLoop(x.device(), ResizeKernel{type, false, x.size(), DataOf(bits), DataOf(wide)});
  return {bits, type};
}

Array In32BitsIfTheyHold(const Array& x) {
  if (x.type != Type::Float64 && x.type != Type::Int64) return x;
  const XTensor narrow = Cast(x.bits, x.type == Type::Int64 ? DataType::Int32 : DataType::Float32);
  XTensor is_lost = NotEqual(Cast(narrow, x.bits.dtype()), x.bits);
  if (x.type == Type::Float64) is_lost = LogicalAnd(is_lost, Greater(Abs(x.bits), 1 << 24));
  return ReduceSum(is_lost).Item<int64_t>() > 0 ? x : narrow;
}

void* AddressOf(const XTensor& x) { return TensorState::Of(x).data; }

}  // namespace sheaf::operations

#include "sheaf/operations/promote.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <span>

#include "sheaf/core/index/rows.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/operations/rows.h"
#include "sheaf/operations/types.h"
#include "sheaf/tensor/cpu/parallel.h"

namespace sheaf::operations {
namespace {

using namespace detail;

bool IsOperand(const Operation& operation, size_t place) {
  return operation.arrays[place].role == Parameter::Role::Operand;
}

bool Chooses(const Operation& operation, const Options& options) {
  using enum QuantileMethod;
  const QuantileMethod method = options.method.value_or(Linear);
  return operation.gives == Gives::Element || (operation.gives == Gives::Rank && method != Linear &&
                                               method != Midpoint && method != Weibull);
}

/// `x` in floats of type `To`, if it is known without waiting for a GPU that they hold it exactly.
template <class To>
XTensor Exactly(const XTensor& x) {
  if (x.device().is_cuda()) return {};
  XTensor y = Empty(x.shape(), kTypeOf<To>, x.device());
  std::atomic<bool> is_exact = true;
  VisitAmong<double, int32_t, int64_t>(x.dtype(), [&]<class From>(From) {
    constexpr auto kMost = uint64_t{1} << std::numeric_limits<To>::digits;
    const From* const in = x.data<From>();
    To* const out = y.data<To>();
    ParallelRanges(x.size(), 1, [=, &is_exact](int64_t begin, int64_t end) {
      uint64_t lost = 0;
      for (int64_t i = begin; i < end; ++i) {
        out[i] = static_cast<To>(in[i]);
        if constexpr (std::is_integral_v<From>) {
          lost |= (static_cast<uint64_t>(in[i]) + kMost) / (2 * kMost);
        } else {
          lost |= static_cast<uint64_t>(out[i] != in[i]);
        }
      }
      if (lost != 0) is_exact = false;
    });
  });
  return is_exact ? y : XTensor();
}

/// The narrowest of `least`, Float32 and Float64 that is known to hold `x`, or else Float64.
DataType Holding(const XTensor& x, DataType least) {
  using enum DataType;
  if (!x.defined() || x.dtype() == least || x.dtype() == Bool || least == Float64) return least;
  return x.dtype() == Float32 || IsHalf(x.dtype()) || Exactly<float>(x).defined() ? Float32
                                                                                  : Float64;
}

Tensors RunIn(DataType dtype, const Invocation& invocation, Tensors tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].defined() && IsOperand(*invocation.operation, i))
      tensors[i] = Cast(tensors[i], dtype);
  }
  return RunRow(invocation, tensors);
}

/// That of an operation's arrays, if it has one of that name and it is given.
XTensor Given(const Operation& operation, const Tensors& tensors, std::string_view name) {
  const int place = operation.PlaceOf(name);
  return place < 0 ? XTensor() : tensors[place];
}

/// A shift does change the result if only a share of the mean is subtracted.
Digits DigitsOf(const Operation& operation, const Tensors& tensors) {
  return Given(operation, tensors, "mean_scale").defined() ? Digits::Rounded : operation.digits;
}

/// For what a shift does not change: each slice's greatest value is taken off it, in integers.
XTensor OfDifferences(Invocation invocation, Tensors tensors) {
  const Operation& operation = *invocation.operation;
  XTensor& x = tensors[0];
  const XTensor mask = Given(operation, tensors, "mask");
  Segments* const bags = std::get_if<Segments>(&invocation.over);
  const XTensor peaks = ReduceMax(x, invocation.over, {.keep_dim = bags == nullptr, .mask = mask});
  if (bags != nullptr && Bags::Of(*bags)->has_sources() && !operation.keeps_shape) {
    // A row can be in several bags, so it needs a copy for each.
    const XTensor members = Bags::Of(*bags)->MembersOn(x.device());
    *bags = Bags::Of(*bags)->OfMembers(x.device());
    x = GatherRows(x, members);
    for (XTensor& beside : std::span(tensors).subspan(1)) {
      if (beside.defined() && beside.dim(0) != 1) beside = GatherRows(beside, members);
    }
  }
  // A gap of 2^63 or more has wrapped around.
  const XTensor gaps =
      Cast((bags != nullptr ? Expand(peaks, *bags) : peaks) - x, DataType::Float64);
  x = Where(Less(gaps, 0), -0x1p64 - gaps, -gaps);
  return RunIn(DataType::Float64, invocation, tensors)[0];
}

/// For what is linear: the digits that Float64 would drop are reduced apart.
XTensor InTwoParts(Invocation invocation, Tensors tensors) {
  constexpr int64_t kExact = int64_t{1} << 53;
  const XTensor x = tensors[0];
  const XTensor low = Where(Less(Abs(x), kExact), 0, Mod(x, 1 << 10));
  tensors[0] = x - low;
  const XTensor most = RunIn(DataType::Float64, invocation, tensors)[0];
  tensors[0] = low;
  invocation.options.empty = 0;
  const XTensor rest = RunIn(DataType::Float64, invocation, std::move(tensors))[0];
  return Where(Less(Abs(most), HUGE_VAL), most + rest, most);
}

/// For an input of Int64, which may have more digits than Float64.
Tensors OfLongIntegers(const Invocation& invocation, const Tensors& tensors) {
  const Digits digits = DigitsOf(*invocation.operation, tensors);
  if (digits == Digits::Linear) return {InTwoParts(invocation, tensors)};
  if (digits == Digits::Differences) return {OfDifferences(invocation, tensors)};
  Tensors rounded = RunIn(DataType::Float64, invocation, tensors);
  if (digits == Digits::Rounded) return rounded;
  // That has checked the arguments.
  Tensors each;
  for (const Reduction reduction : invocation.options.reductions) {
    Invocation one = invocation;
    one.operation = &OperationFor(reduction);
    if (one.operation->digits != Digits::Differences) one.options.correction.reset();
    Tensors alone(one.operation->arrays.size());
    if (reduction == Reduction::Count) one.options.empty.reset();
    alone[0] = tensors[0];
    alone[one.operation->PlaceOf("mask")] = tensors[invocation.operation->PlaceOf("mask")];
    each.push_back(Cast(OfLongIntegers(one, alone)[0], DataType::Float64));
  }
  return {Stack(each, SketchOf(invocation, {tensors[0]}).AddedAxis())};
}

/// An operand of a result of floats, in a type that tensors have and with all its digits.
XTensor WithAllDigits(const Array& x, Digits digits, DataType result) {
  if (IsOwn(x.type)) return x.bits;
  if (!IsLong(x.type))
    return Cast(Widened(x), result == DataType::Float64 ? result : DataType::Float32);
  if (x.type != Type::UInt64 || digits == Digits::OfEach) return Widened(x);
  if (!HasWrapped(x.bits)) return x.bits;
  if (digits == Digits::Differences) return x.bits + std::numeric_limits<int64_t>::min();
  const XTensor wrapped = Cast(x.bits, DataType::Float64);
  return Where(Less(x.bits, 0), wrapped + 0x1p64, wrapped);
}

Tensors InFloats(const Invocation& invocation, const Arrays& arrays, Tensors tensors,
                 DataType result) {
  const Operation& operation = *invocation.operation;
  DataType working = result;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].defined() || !IsOperand(operation, i)) continue;
    const Digits digits = i == 0 ? DigitsOf(operation, tensors) : Digits::Rounded;
    XTensor& x = tensors[i] = WithAllDigits(arrays[i], digits, result);
    if (i == 0 && x.dtype() == DataType::Int64) {
      if (const XTensor exact = Exactly<double>(x); exact.defined()) x = exact;
    }
    working = Holding(x, working);
  }
  Tensors results = tensors[0].dtype() == DataType::Int64
                        ? OfLongIntegers(invocation, tensors)
                        : RunIn(working, invocation, std::move(tensors));
  results[0] = Cast(results[0], result);
  return results;
}

/// Keeps the empty result of what chooses an element within a type that tensors lack.
Invocation ForNarrow(Invocation invocation, Type type) {
  const Traits& traits = TraitsOf(type);
  const Operation& operation = *invocation.operation;
  Options& options = invocation.options;
  if (options.empty) {
    const double empty = Number("", *options.empty, DataType::Float64).real;
    const double highest = type == Type::UInt64 ? 0x1p64 : static_cast<double>(traits.highest);
    if (!(empty >= static_cast<double>(traits.lowest) && empty <= highest))
      Fail(operation.name, traits.name, " cannot hold the number ", empty);
  } else if (operation.reduction == Reduction::Min || options.smallest) {
    options.empty = traits.highest;
  } else if (operation.reduction == Reduction::Max || operation.name == "topk") {
    options.empty = traits.lowest;
  }
  return invocation;
}

}  // namespace

void OperandTypes::Add(const Parameter& parameter, Type type) {
  if (parameter.role != Parameter::Role::Operand) return;
  if (count++ == 0) input = type;
  are_alike = are_alike && type == input;
  has_long = has_long || IsLong(type);
  has_float64 = has_float64 || type == Type::Float64;
  if (IsFloating(type))
    floats = has_float64 ? Type::Float64 : floats.value_or(type) == type ? type : Type::Float32;
}

Type TypeOfResult(const Operation& operation, const Options& options, const OperandTypes& operands,
                  Type default_float) {
  if (operation.gives == Gives::Index || operation.gives == Gives::Other) return Type::Int64;
  if (options.dtype) return *options.dtype;
  if (operands.count == 1 && !IsFloating(operands.input)) {
    if (operation.gives == Gives::Total) return Type::Int64;
    if (Chooses(operation, options)) return operands.input;
  }
  if (IsLong(operands.input)) return Type::Float64;
  return operands.floats.value_or(operands.has_long ? Type::Float64 : default_float);
}

Tensors Companions(const Operation& operation, const Arrays& arrays) {
  using enum Parameter::Role;
  if (arrays.size() > operation.arrays.size())
    Fail(operation.name, "takes ", operation.arrays.size(), " arrays, not ", arrays.size());
  Tensors tensors(operation.arrays.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, role, is_required] = operation.arrays[i];
    if (i >= arrays.size() || !arrays[i].defined()) {
      if (is_required) Fail(operation.name, "needs ", name);
      continue;
    }
    XTensor& x = tensors[i] = role == Operand ? arrays[i].bits : Widened(arrays[i]);
    if (role == Fraction && !IsFloat(x.dtype())) x = Cast(x, DataType::Float64);
    // An empty list, or an array made of one, is of floats.
    if (operation.group != nullptr && x.size() == 0) x = Cast(x, DataType::Int64);
  }
  return tensors;
}

Arrays Promoted(const Invocation& invocation, Arrays arrays) {
  const Operation& operation = *invocation.operation;
  if (operation.evaluate != nullptr) return operation.evaluate(invocation, arrays);
  Tensors tensors = Companions(operation, arrays);
  OperandTypes operands;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].defined()) operands.Add(operation.arrays[i], arrays[i].type);
  }
  const Type result =
      TypeOfResult(operation, invocation.options, operands, invocation.default_float);
  if (IsFloating(result)) {
    tensors = operands.are_alike && operands.input == result
                  ? RunRow(invocation, tensors)
                  : InFloats(invocation, arrays, std::move(tensors), CarrierOf(result));
    return {tensors.begin(), tensors.end()};
  }
  if (operands.count > 0) tensors[0] = Widened(arrays[0]);
  if (result == Type::Bool && operation.gives == Gives::Rank)
    tensors[0] = Cast(tensors[0], DataType::Int32);
  tensors =
      IsOwn(result) ? RunRow(invocation, tensors) : RunRow(ForNarrow(invocation, result), tensors);
  Arrays results(tensors.begin(), tensors.end());
  if (Chooses(operation, invocation.options)) results[0] = Narrowed(tensors[0], result);
  return results;
}

}  // namespace sheaf::operations

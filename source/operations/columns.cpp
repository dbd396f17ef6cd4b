#include "sheaf/operations/columns.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/order/search.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/scopes.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {
namespace {

using namespace detail;

XTensor SameBits(const XTensor& x, DataType dtype) {
  const TensorState& state = TensorState::Of(x);
  return TensorState::Make(x.shape(), dtype, state.device, state.storage, state.data);
}

/// Turns the bits of doubles into integers in their order, and back. Both zeros give 0.
XTensor Mirrored(const XTensor& bits) { return Where(Less(bits, 0), INT64_MIN - bits, bits); }

/// Integers in the order of the column's values.
XTensor IdsOf(const Array& column) {
  if (IsFloating(column.type))
    return Mirrored(SameBits(Converted(column.bits, DataType::Float64), DataType::Int64));
  if (column.type == Type::UInt64) return column.bits + INT64_MIN;
  return column.type == Type::Bool ? Converted(column.bits, DataType::Int32) : Widened(column);
}

Array ValuesOf(const XTensor& ids, Type type) {
  if (IsFloating(type)) return Narrowed(SameBits(Mirrored(ids), DataType::Float64), type);
  return Narrowed(type == Type::UInt64 ? ids + INT64_MIN : ids, type);
}

}  // namespace

XTensor IntegersOf(const Array& array) {
  return array.bits.size() == 0 ? Converted(Widened(array), DataType::Int64) : Widened(array);
}

ColumnGroups GroupColumns(const Arrays& columns, XTensor known) {
  constexpr const char* kName = "GroupBy";
  const XTensor& first = columns.at(0).bits;
  std::vector<XTensor> ids;
  for (const Array& column : columns) {
    CheckSameDevice(kName, first, column.bits);
    if (column.bits.order() != 1)
      Fail(kName, "ids must be a vector, not of shape ", column.bits.shape());
    if (column.bits.size() != first.size())
      Fail(kName, "the columns have ", first.size(), " and ", column.bits.size(), " rows");
    ids.push_back(IdsOf(column));
    if (!IsFloating(column.type)) continue;
    const XTensor numbers = Equal(column.bits, column.bits);
    known = known.defined() ? LogicalAnd(known, numbers) : numbers;
  }
  const XTensor rows =
      known.defined() && !ReduceMin(known).Item<bool>() ? NonZero(known) : XTensor();
  for (XTensor& each : ids) each = rows.defined() ? TakeRows(each, rows) : each;
  const auto [keys, bags] = GroupBy(ids);
  ColumnGroups groups{{}, bags};
  for (size_t i = 0; i < keys.size(); ++i)
    groups.keys.push_back(ValuesOf(keys[i], columns[i].type));
  if (!rows.defined()) return groups;
  const DeferChecks known_good;
  groups.bags =
      Segments::FromEdges(rows, BagOfRows(bags, rows.device()), first.size(), bags.size());
  return groups;
}

Segments WindowsFrom(const Arrays& arrays, const std::optional<Scalar>& span) {
  const XTensor times = Widened(arrays.at(1)), at_times = Widened(arrays.at(3));
  const auto is_whole = [](const XTensor& x) { return !IsFloat(x.dtype()) || x.size() == 0; };
  const DataType dtype = times.dtype() == at_times.dtype()       ? times.dtype()
                         : is_whole(times) && is_whole(at_times) ? DataType::Int64
                                                                 : DataType::Float64;
  return Windows(IntegersOf(arrays[0]), Converted(times, dtype), IntegersOf(arrays[2]),
                 Converted(at_times, dtype), {span});
}

}  // namespace sheaf::operations

#include "sheaf/core/order/search.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/group.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/order/search_kernels.h"
#include "sheaf/core/segment/ranges.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

void CheckTimes(const char* name, const char* role, const XTensor& keys, const XTensor& times) {
  CheckIntegerVector(name, role, keys);
  CheckNumeric(name, times);
  CheckSameDevice(name, keys, times);
  if (times.shape() != keys.shape())
    Fail(name, role, " have shape ", keys.shape(), ", but their times ", times.shape());
}

}  // namespace

XTensor SearchSorted(const XTensor& sorted, const XTensor& values, const SearchOptions& options) {
  constexpr const char* kName = "SearchSorted";
  const Profiled profiled(kName);
  CheckNumeric(kName, sorted);
  CheckAlike(kName, sorted, values);
  if (sorted.order() != 1) Fail(kName, "searches a vector, not shape ", sorted.shape());
  const XTensor among = Unpacked(sorted), sought = Unpacked(values);
  XTensor places = Empty(values.shape(), DataType::Int64, values.device());
  LaunchLoop(places.device(),
             SearchKernel{among.dtype(), DataOf(among), DataOf(sought), among.size(), sought.size(),
                          static_cast<bool>(options.right), places.device().is_cuda(),
                          places.data<int64_t>()});
  return places;
}

Segments Windows(const XTensor& keys, const XTensor& times, const XTensor& at_keys,
                 const XTensor& at_times, const WindowOptions& options) {
  constexpr const char* kName = "Windows";
  const Profiled profiled(kName);
  CheckTimes(kName, "the keys", keys, times);
  CheckTimes(kName, "the queries' keys", at_keys, at_times);
  CheckAlike(kName, times, at_times);
  const Number span(kName, options.span.value_or(0),
                    IsFloat(times.dtype()) ? DataType::Float64 : DataType::Int64);
  if (!(span.real >= 0)) Fail(kName, "the span ", span.real, " is not 0 or more");

  const Device device = keys.device();
  const XTensor all_times = Unpacked(Detach(times)), nows = Unpacked(at_times);
  const auto [distinct, groups] = GroupBy(keys);
  const Bags& bags = *Bags::Of(groups);
  XTensor order = Empty({0}, DataType::Int64, device);
  if (keys.size() > 0) order = TakeRows(Sort(all_times, groups).indices, bags.MembersOn(device));
  const XTensor sorted_times = TakeRows(all_times, order);
  const XTensor known = Converted(distinct, DataType::Int64);
  const XTensor asked = Converted(at_keys, DataType::Int64);
  const XTensor places = SearchSorted(known, asked);
  const XTensor begins = EmptyLike(places), ends = EmptyLike(places);
  LaunchLoop(device,
             TimeWindowsKernel{
                 {known.size(), known.data<int64_t>(), asked.data<int64_t>(),
                  places.data<int64_t>(), bags.OffsetsOn(device).data<int64_t>(),
                  options.span.has_value(), span, begins.data<int64_t>(), ends.data<int64_t>()},
                 nows.dtype(),
                 nows.size(),
                 DataOf(sorted_times),
                 DataOf(nows)});
  return RangesOf(kName, begins, ends, keys.size(), order);
}

}  // namespace sheaf

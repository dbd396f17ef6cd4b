#include "sheaf/core/group/group.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/kernels.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/scopes.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

Keys OwnersOrNone(const Bags& bags, Device device) {
  return bags.size() > 1 && bags.rows() > 0 ? bags.OwnersOn(device) : Keys();
}

}  // namespace

GroupByResult GroupBy(const XTensor& ids) {
  constexpr const char* kName = "GroupBy";
  CheckIntegerVector(kName, "ids", ids);
  const int64_t count = ids.size();
  const Device device = ids.device();
  if (count > Bags::kMostBags) Fail(kName, count, " ids are more than ", Bags::kMostBags);
  if (count == 0)
    return {EmptyLike(ids), Bags::Make({0, 0, 0, 0, Filled({1}, DataType::Int64, device)})};

  const XTensor found = Empty({2}, DataType::Int64, device);
  Tally(device, count, SpanTally{IndicesIn(ids), found.data<int64_t>()});
  const std::vector<int64_t> span = found.ToVector<int64_t>();
  const auto bits = static_cast<int>(std::bit_width(Above(span[1], span[0]) | 1));
  const XTensor sorted = Empty({count}, bits > 32 ? DataType::Int64 : DataType::Int32, device);
  const Scratch<int32_t> positions(device, count);
  const SortIdsKernel sort{IndicesIn(ids),    count,           span[0], bits,
                           IndicesIn(sorted), positions.data()};
  Launch(device, sort);

  const XTensor keys = EmptyLike(ids);
  const XTensor split = Empty({2 * count + 1}, DataType::Int64, device);
  const XTensor owners = Empty({count}, DataType::Int32, device);
  Tally(device, count,
        RunsTally{sort, found.data<int64_t>(), split.data<int64_t>(), owners.data<int32_t>(),
                  IndicesIn(keys)});
  const int64_t bags = found.ToVector<int64_t>()[0];
  const DeferChecks known_good;
  return {View(keys, {bags}), Bags::Make({.bags = bags,
                                          .rows = count,
                                          .edges = count,
                                          .longest = count,
                                          .keys = CheckedKeys(kName, "key", owners, bags),
                                          .split = View(split, {bags + 1 + count})})};
}

SelectBagsResult SelectBags(const Segments& bags, const XTensor& which) {
  constexpr const char* kName = "SelectBags";
  CheckIntegerVector(kName, "the bags' numbers", which);
  const Bags& all = *Bags::Of(bags);
  const Device device = which.device();
  CheckBagCount(kName, which.size());
  const DeferChecks until_the_total;
  const XTensor chosen = CheckedIndices(kName, "bag", which, all.size());
  const auto [offsets, total, longest] = CheckOffsets(
      kName, TakeRows(all.LengthsOn(device, DataType::Int64), chosen), true, kUnknownRows);
  const Segments batch = Bags::Make({which.size(), total, total, longest, offsets});
  const XTensor rows = Empty({total}, DataType::Int64, device);
  LaunchLoop(device,
             OriginsKernel{{total, OwnersOrNone(*Bags::Of(batch), device), rows.data<int64_t>()},
                           chosen.data<int64_t>(),
                           offsets.data<int64_t>(),
                           all.LayoutOn(device, 1)});
  return {rows, batch};
}

XTensor BagOfRows(const Segments& bags, Device device) {
  const Bags& inside = *Bags::Of(bags);
  inside.CheckPartition("BagOfRows");
  XTensor owners = Empty({inside.rows()}, DataType::Int64, device);
  LaunchLoop(device,
             BagOfRowsKernel{inside.rows(), OwnersOrNone(inside, device), owners.data<int64_t>()});
  return owners;
}

XTensor Lengths(const Segments& bags, Device device, DataType dtype) {
  const XTensor kept = Bags::Of(bags)->LengthsOn(device, DataType::Int64);
  return dtype == DataType::Int64 ? CopyTo(kept, device) : Converted(kept, dtype);
}

}  // namespace sheaf

#include "sheaf/core/group/group.h"

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/group/id_kernels.h"
#include "sheaf/core/group/ids.h"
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

/// Splits each of the `groups` by the ids of one more column.
void Refine(GroupByColumnsResult& groups, const GroupByResult& next) {
  const Device device = next.keys.device();
  const int64_t rows = next.bags.rows();
  const XTensor pairs = Empty({rows}, DataType::Int64, device);
  if (rows > 0) {
    LaunchLoop(device, Each<PairKeys>{rows,
                                      {Bags::Of(groups.bags)->KeysOn(device),
                                       Bags::Of(next.bags)->KeysOn(device), next.bags.size(),
                                       pairs.data<int64_t>()}});
  }
  const auto [distinct, bags] = GroupBy(pairs);
  const XTensor earlier = EmptyLike(distinct), own = EmptyLike(distinct);
  LaunchLoop(device, Each<UnpairKeys>{bags.size(),
                                      {distinct.data<int64_t>(), Divider(next.bags.size()),
                                       earlier.data<int64_t>(), own.data<int64_t>()}});
  for (XTensor& keys : groups.keys) keys = TakeRows(keys, earlier);
  groups.keys.push_back(TakeRows(next.keys, own));
  groups.bags = bags;
}

}  // namespace

GroupByResult GroupBy(const XTensor& ids) {
  constexpr const char* kName = "GroupBy";
  const Profiled profiled(kName);
  CheckIntegerVector(kName, "ids", ids);
  const int64_t count = ids.size();
  const Device device = ids.device();
  if (count > Bags::kMostBags) Fail(kName, count, " ids are more than ", Bags::kMostBags);
  if (count == 0)
    return {EmptyLike(ids), Bags::Make({0, 0, 0, 0, Filled({1}, DataType::Int64, device)})};
  return GroupIds(ids);
}

GroupByColumnsResult GroupBy(const std::vector<XTensor>& columns) {
  constexpr const char* kName = "GroupBy";
  const Profiled profiled(kName);
  if (columns.empty()) Fail(kName, "there are no columns");
  for (const XTensor& ids : columns) {
    CheckIntegerVector(kName, "ids", ids);
    CheckSameDevice(kName, columns[0], ids);
    if (ids.size() != columns[0].size())
      Fail(kName, "the columns have ", columns[0].size(), " and ", ids.size(), " rows");
  }
  const auto [keys, bags] = GroupBy(columns[0]);
  GroupByColumnsResult groups{{keys}, bags};
  for (size_t i = 1; i < columns.size(); ++i) Refine(groups, GroupBy(columns[i]));
  return groups;
}

SelectBagsResult SelectBags(const Segments& bags, const XTensor& which) {
  constexpr const char* kName = "SelectBags";
  const Profiled profiled(kName);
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
  const Profiled profiled("BagOfRows");
  const Bags& inside = *Bags::Of(bags);
  inside.CheckPartition("BagOfRows");
  XTensor owners = Empty({inside.rows()}, DataType::Int64, device);
  LaunchLoop(device,
             BagOfRowsKernel{inside.rows(), OwnersOrNone(inside, device), owners.data<int64_t>()});
  return owners;
}

XTensor Lengths(const Segments& bags, Device device, DataType dtype) {
  const Profiled profiled("Lengths");
  const XTensor kept = Bags::Of(bags)->LengthsOn(device, DataType::Int64);
  return dtype == DataType::Int64 ? CopyTo(kept, device) : Converted(kept, dtype);
}

}  // namespace sheaf

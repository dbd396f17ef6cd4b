#include "sheaf/core/segment/ranges.h"

#include "sheaf/core/segment/checks.h"
#include "sheaf/core/segment/range_kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

XTensor MovedTo(const XTensor& x, Device device) {
  return !x.defined() || x.device() == device ? x : CopyTo(x, device);
}

}  // namespace

Segments RangesOf(const char* operation, const XTensor& begins, const XTensor& ends, int64_t rows,
                  const XTensor& order) {
  CheckIntegerVector(operation, "begins", begins);
  CheckIntegerVector(operation, "ends", ends);
  CheckSameDevice(operation, begins, ends);
  if (begins.size() != ends.size())
    Fail(operation, "there are ", begins.size(), " begins, but ", ends.size(), " ends");
  if (rows < 0 || rows == INT64_MAX) Fail(operation, "the number of rows cannot be ", rows);
  CheckBagCount(operation, begins.size());
  Bags::Given given{
      .bags = begins.size(), .rows = rows, .edges = 0, .longest = 0, .overlaps = true};
  if (order.defined()) {
    CheckIntegerVector(operation, "the order", order);
    CheckSameDevice(operation, begins, order);
    given.order = CheckedIndices(operation, "row", order, rows);
  }
  const int64_t places = order.defined() ? order.size() : rows;
  given.begins = CheckedIndices(operation, "begin", begins, places + 1);
  const XTensor lengths = CheckedIndices(operation, "end", ends, places + 1);
  LaunchLoop(begins.device(),
             RangeLengthsKernel{given.bags, given.begins.data<int64_t>(), lengths.data<int64_t>()});
  const CheckedOffsets checked = CheckOffsets(operation, lengths, true, kUnknownRows);
  given.offsets = checked.offsets;
  given.edges = checked.rows;
  given.longest = checked.longest;
  return Bags::Make(std::move(given));
}

XTensor ListMembers(const Bags& ranges, Device device) {
  XTensor members = Empty({ranges.edges()}, DataType::Int64, device);
  const XTensor begins = MovedTo(ranges.given().begins, device);
  const XTensor order = MovedTo(ranges.given().order, device);
  Layout layout = ranges.SizesFor(1);
  layout.offsets = ranges.OffsetsOn(device).data<int64_t>();
  LaunchLoop(device, RangeMembersKernel{
                         ranges.edges(), FinderFor(layout, device), begins.data<int64_t>(),
                         static_cast<const int64_t*>(DataOrNull(order)), members.data<int64_t>()});
  return members;
}

int LevelsOf(const Bags& ranges) {
  return BitsFor(std::max<int64_t>(std::min(ranges.Longest(), PlacesOf(ranges)), 1) + 1) - 1;
}

Segments CoverOf(const Bags& ranges, Device device) {
  const std::shared_ptr<const Bags> cover = ranges.KeptBags({Bags::Table::Cover, device}, [&] {
    const int64_t places = PlacesOf(ranges);
    const XTensor begins = MovedTo(ranges.given().begins, device);
    const XTensor counts = Empty({ranges.size()}, DataType::Int64, device);
    CoverKernel kernel{ranges.size(),          places,
                       begins.data<int64_t>(), ranges.OffsetsOn(device).data<int64_t>(),
                       counts.data<int64_t>(), nullptr};
    LaunchLoop(device, kernel);
    const auto [offsets, total, longest] = CheckOffsets("Segments", counts, true, kUnknownRows);
    const XTensor nodes = Empty({total}, DataType::Int64, device);
    kernel.cover = offsets.data<int64_t>();
    kernel.nodes = nodes.data<int64_t>();
    if (total > 0) LaunchLoop(device, kernel);
    int64_t rows = 0;
    for (int level = LevelsOf(ranges); level >= 0; --level) rows += places >> level;
    return Bags::Given{ranges.size(), rows, total, longest, offsets, {}, nodes, true};
  });
  return Bags::Shared(cover);
}

}  // namespace sheaf::detail

#include "sheaf/core/segment/segments.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/segment/range_kernels.h"
#include "sheaf/core/segment/ranges.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/scopes.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

void CheckRowCount(const char* name, int64_t rows) {
  if (rows < 0) Fail(name, "the number of rows, ", rows, ", is negative");
}

Segments Consecutive(const XTensor& integers, bool are_lengths, std::optional<int64_t> rows) {
  const char* const name = are_lengths ? "Segments::FromLengths" : "Segments::FromOffsets";
  const Profiled profiled(name);
  CheckIntegerVector(name, are_lengths ? "lengths" : "offsets", integers);
  CheckRowCount(name, rows.value_or(0));
  const int64_t bags = integers.size() - (are_lengths ? 0 : 1);
  if (bags < 0) Fail(name, "there are no offsets; n bags need n + 1");
  CheckBagCount(name, bags);
  const auto [offsets, total, longest] =
      CheckOffsets(name, integers, are_lengths, rows.value_or(kUnknownRows));
  return Bags::Make({bags, total, total, longest, offsets});
}

XTensor Borrowed(const std::vector<int64_t>& values) {
  return Wrap(values.data(), {std::ssize(values)});
}

}  // namespace

Segments::Segments() : Segments(FromOffsets({0})) {}

Segments Segments::FromLengths(const std::vector<int64_t>& lengths) {
  return FromLengths(Borrowed(lengths));
}

Segments Segments::FromLengths(std::initializer_list<int64_t> lengths) {
  return FromLengths(std::vector<int64_t>(lengths));
}

Segments Segments::FromLengths(const XTensor& lengths) { return Consecutive(lengths, true, {}); }

Segments Segments::FromLengths(const XTensor& lengths, int64_t rows) {
  return Consecutive(lengths, true, rows);
}

Segments Segments::FromOffsets(const std::vector<int64_t>& offsets) {
  return FromOffsets(Borrowed(offsets));
}

Segments Segments::FromOffsets(std::initializer_list<int64_t> offsets) {
  return FromOffsets(std::vector<int64_t>(offsets));
}

Segments Segments::FromOffsets(const XTensor& offsets) { return Consecutive(offsets, false, {}); }

Segments Segments::FromOffsets(const XTensor& offsets, int64_t rows) {
  return Consecutive(offsets, false, rows);
}

Segments Segments::FromLists(const std::vector<std::vector<int64_t>>& lists, int64_t rows) {
  constexpr const char* kName = "Segments::FromLists";
  const Profiled profiled(kName);
  CheckRowCount(kName, rows);
  CheckBagCount(kName, std::ssize(lists));
  std::vector<int64_t> offsets = {0};
  std::vector<int64_t> members;
  int64_t longest = 0;
  for (const std::vector<int64_t>& list : lists) {
    for (const int64_t row : list) {
      if (row < 0 || row >= rows) {
        Fail(kName, "row ", row, " in list ", offsets.size() - 1, " is not in [0, ", rows, ")");
      }
      members.push_back(row);
    }
    offsets.push_back(std::ssize(members));
    longest = std::max(longest, std::ssize(list));
  }
  bool is_partition = std::ssize(members) == rows;
  std::vector<bool> seen(is_partition ? rows : 0);
  for (int64_t m = 0; is_partition && m < rows; ++m) {
    is_partition = !seen[members[m]];
    seen[members[m]] = true;
  }
  return Bags::Make({.bags = std::ssize(lists),
                     .rows = rows,
                     .edges = std::ssize(members),
                     .longest = longest,
                     .offsets = FromVector(offsets, {std::ssize(offsets)}),
                     .sources = FromVector(members, {std::ssize(members)}),
                     .overlaps = !is_partition});
}

Segments Segments::FromEdges(const XTensor& sources, const XTensor& targets, int64_t rows,
                             int64_t bags) {
  constexpr const char* kName = "Segments::FromEdges";
  const Profiled profiled(kName);
  CheckIntegerVector(kName, "sources", sources);
  CheckIntegerVector(kName, "targets", targets);
  CheckSameDevice(kName, sources, targets);
  if (sources.size() != targets.size())
    Fail(kName, "there are ", sources.size(), " sources, but ", targets.size(), " targets");
  CheckRowCount(kName, rows);
  if (bags < 0) Fail(kName, "the number of bags, ", bags, ", is negative");
  CheckBagCount(kName, bags);
  const auto [checked_sources, keys] = CheckedEdges(kName, sources, targets, rows, bags);
  return Bags::Make({bags, rows, sources.size(), sources.size(), {}, keys, checked_sources, true});
}

Segments Segments::FromRanges(const XTensor& begins, const XTensor& ends, int64_t rows) {
  const Profiled profiled("Segments::FromRanges");
  return RangesOf("Segments::FromRanges", begins, ends, rows);
}

Segments KeySplit(const XTensor& keys, int64_t limit) {
  const Profiled profiled("KeySplit");
  CheckIntegerVector("KeySplit", "keys", keys);
  if (limit < 1 || limit > Bags::kMostBags) {
    Fail("KeySplit", "the limit ", limit, " is not between 1 and ", Bags::kMostBags);
  }
  const int64_t rows = keys.size();
  return Bags::Make({limit, rows, rows, rows, {}, CheckedKeys("KeySplit", "key", keys, limit)});
}

Segments KeySplit(const XTensor& keys, int64_t limit, const KeySplitOptions& options) {
  const Profiled profiled("KeySplit");
  CheckIntegerVector("KeySplit", "keys", keys);
  if (!options.skip || keys.size() == 0) return KeySplit(keys, limit);
  const XTensor copies = EmptyLike(keys);
  const XTensor all_rows = Empty(keys.shape(), DataType::Int64, keys.device());
  const XTensor count = Empty({}, DataType::Int64, keys.device());
  Tally(keys.device(), keys.size(),
        SkipTally{IndicesIn(keys), IndicesIn(copies), *options.skip, all_rows.data<int64_t>(),
                  count.data<int64_t>()});
  const XTensor rows = View(all_rows, {count.Item<int64_t>()});
  if (limit != 0 || rows.size() > 0) {
    // This names a bad key by its own position.
    Segments every_row = KeySplit(copies, limit);
    if (rows.size() == keys.size()) return every_row;
  }
  const DeferChecks checked;
  return Segments::FromEdges(rows, TakeRows(copies, rows), keys.size(), limit);
}

int64_t Segments::size() const { return Bags::Of(*this)->size(); }
int64_t Segments::rows() const { return Bags::Of(*this)->rows(); }

std::vector<int64_t> Segments::lengths() const {
  const Profiled profiled("Segments::lengths");
  const Bags& bags = *Bags::Of(*this);
  return bags.LengthsOn(bags.device(), DataType::Int64).ToVector<int64_t>();
}

XTensor Segments::members(int64_t k) const {
  const Profiled profiled("Segments::members");
  if (k < 0 || k >= size())
    Fail<OutOfRange>("Segments::members", "bag ", k, " is not in [0, ", size(), ")");
  const auto* const offsets = bags_->HostOffsets().data<int64_t>();
  const int64_t length = offsets[k + 1] - offsets[k];
  // A copy, or a change in place would reach the bags.
  if (const XTensor members = bags_->MembersOn(bags_->device()); members.defined())
    return CopyTo(View(members, {length}, offsets[k]), members.device());
  XTensor rows = Empty({length}, DataType::Int64, Device::Cpu());
  std::iota(rows.data<int64_t>(), rows.data<int64_t>() + length, offsets[k]);
  return rows;
}

}  // namespace sheaf

#include "sheaf/core/segment/segments.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf {

using namespace detail;

namespace {

void CheckBagCount(const char* name, int64_t count) {
  if (count > Bags::kMostBags) Fail(name, count, " bags are more than ", Bags::kMostBags);
}

std::vector<int64_t> ReadIntegers(const char* name, const char* role, const XTensor& x) {
  CheckInteger(name, role, x);
  if (x.order() != 1) Fail(name, role, " must be a vector, not of shape ", x.shape());
  return Converted(x, DataType::Int64).ToVector<int64_t>();
}

}  // namespace

Segments Segments::FromLengths(const std::vector<int64_t>& lengths) {
  constexpr const char* kName = "Segments::FromLengths";
  CheckBagCount(kName, std::ssize(lengths));
  std::vector<int64_t> offsets(lengths.size() + 1);
  for (size_t k = 0; k < lengths.size(); ++k) {
    if (lengths[k] < 0) Fail(kName, "bag ", k, " has the negative length ", lengths[k]);
    if (__builtin_add_overflow(offsets[k], lengths[k], &offsets[k + 1])) {
      Fail(kName, "the total overflows at bag ", k, ", of length ", lengths[k]);
    }
  }
  const int64_t rows = offsets.back();
  return Bags::Make(std::move(offsets), rows);
}

Segments Segments::FromLengths(std::initializer_list<int64_t> lengths) {
  return FromLengths(std::vector<int64_t>(lengths));
}

Segments Segments::FromLengths(const XTensor& lengths) {
  return FromLengths(ReadIntegers("Segments::FromLengths", "lengths", lengths));
}

Segments Segments::FromOffsets(const std::vector<int64_t>& offsets) {
  constexpr const char* kName = "Segments::FromOffsets";
  if (offsets.empty()) Fail(kName, "there are no offsets; n bags need n + 1");
  if (offsets[0] != 0) Fail(kName, "the first offset is ", offsets[0], ", not 0");
  CheckBagCount(kName, std::ssize(offsets) - 1);
  const auto fall = std::is_sorted_until(offsets.begin(), offsets.end());
  if (fall != offsets.end()) {
    Fail(kName, "the offsets fall from ", fall[-1], " to ", fall[0], " at position ",
         fall - offsets.begin());
  }
  return Bags::Make(offsets, offsets.back());
}

Segments Segments::FromOffsets(std::initializer_list<int64_t> offsets) {
  return FromOffsets(std::vector<int64_t>(offsets));
}

Segments Segments::FromOffsets(const XTensor& offsets) {
  return FromOffsets(ReadIntegers("Segments::FromOffsets", "offsets", offsets));
}

Segments Segments::FromLists(const std::vector<std::vector<int64_t>>& lists, int64_t rows) {
  constexpr const char* kName = "Segments::FromLists";
  if (rows < 0) Fail(kName, "the number of rows, ", rows, ", is negative");
  CheckBagCount(kName, std::ssize(lists));
  std::vector<int64_t> offsets = {0};
  std::vector<int64_t> members;
  for (const std::vector<int64_t>& list : lists) {
    for (const int64_t row : list) {
      if (row < 0 || row >= rows) {
        Fail(kName, "row ", row, " in list ", offsets.size() - 1, " is not in [0, ", rows, ")");
      }
      members.push_back(row);
    }
    offsets.push_back(std::ssize(members));
  }
  bool is_partition = std::ssize(members) == rows;
  std::vector<bool> seen(is_partition ? rows : 0);
  for (int64_t m = 0; is_partition && m < rows; ++m) {
    is_partition = !seen[members[m]];
    seen[members[m]] = true;
  }
  return Bags::Make(std::move(offsets), rows, FromVector(members, {std::ssize(members)}),
                    is_partition);
}

int64_t Segments::size() const { return Bags::Of(*this)->size(); }
int64_t Segments::rows() const { return Bags::Of(*this)->rows(); }

std::vector<int64_t> Segments::lengths() const {
  return Bags::Of(*this)->LengthsOn(Device::Cpu(), DataType::Int64).ToVector<int64_t>();
}

XTensor Segments::members(int64_t k) const {
  if (k < 0 || k >= size()) Fail("Segments::members", "bag ", k, " is not in [0, ", size(), ")");
  const int64_t begin = bags_->offsets()[k];
  const int64_t length = bags_->offsets()[k + 1] - begin;
  // A copy, or a change in place would reach the bags.
  if (const XTensor& members = bags_->members(); members.defined())
    return CopyTo(View(members, {length}, begin), members.device());
  XTensor rows = Empty({length}, DataType::Int64, Device::Cpu());
  std::iota(rows.data<int64_t>(), rows.data<int64_t>() + length, begin);
  return rows;
}

}  // namespace sheaf

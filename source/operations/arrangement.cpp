#include "sheaf/operations/arrangement.h"

#include <algorithm>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/rows.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/shape/parts.h"
#include "sheaf/core/shape/shape.h"
#include "sheaf/operations/scatter_kernels.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::operations {
namespace {

using namespace detail;

/// A pass over so many elements takes longer than the few steps that avoid it.
constexpr int64_t kWorthACut = 1 << 16;

/// Throws the error of the first bad offset, if there is one, in the caller's own numbers.
void ExplainOffsets(const XTensor& indptr, int64_t length) {
  const auto* const offsets = indptr.data<int64_t>();
  for (int64_t i = 0; i < indptr.size(); ++i) {
    const int64_t least = i % indptr.dim(-1) == 0 ? 0 : offsets[i - 1];
    if (offsets[i] >= least && offsets[i] <= length) continue;
    std::vector<int64_t> position(indptr.order());
    int64_t rest = i;
    for (int d = indptr.order(); d-- > 0; rest /= indptr.dim(d)) position[d] = rest % indptr.dim(d);
    Fail("indptr", "the offsets must rise within [0, ", length, "], but position ", Shape(position),
         " has ", offsets[i]);
  }
}

XTensor PlacesAlong(const XTensor& rows, int64_t begin, int64_t span, int64_t inner, int64_t none) {
  XTensor places = EmptyLike(rows);
  LaunchLoop(rows.device(),
             PlacesAlongKernel{rows.size(), begin, none, Divider(span), Divider(inner),
                               rows.data<int64_t>(), places.data<int64_t>()});
  return places;
}

}  // namespace

Segments BagsOfIndptr(const XTensor& indptr, int64_t rows) {
  CheckInteger("indptr", "offsets", indptr);
  XTensor each = Converted(indptr, DataType::Int64);
  if (each.dim(-1) == 0) each = Pad(each, 0, 1, -1);
  const int64_t slices = each.size() / each.dim(-1);
  const int64_t length = rows / std::max<int64_t>(slices, 1);
  const XTensor all = Empty({each.size() + slices + 1}, DataType::Int64, each.device());
  LaunchLoop(all.device(), SpareBagsKernel{slices, length, Divider(each.dim(-1) + 1),
                                           each.data<int64_t>(), all.data<int64_t>()});
  try {
    return Segments::FromOffsets(all, rows);
  } catch (const Error&) {
    if (!each.device().is_cuda()) ExplainOffsets(each, length);
    throw;
  }
}

XTensor FirstPlaces(const XTensor& keys, int64_t limit) {
  if (keys.size() == 0) return Empty(keys.shape(), DataType::Int64, keys.device());
  const XTensor firsts = Converted(FirstsAlong("scatter", keys, limit), DataType::Int64);
  return View(PlacesAlong(firsts, 0, keys.dim(1), keys.dim(2), 0), keys.shape());
}

Arrangement::Arrangement(Segments bags, const Shape& shape, int dim, int64_t length, int64_t size)
    : bags_(std::move(bags)),
      shape_(shape),
      dim_(dim),
      outer_(SizeBetween(shape, 0, dim)),
      length_(length),
      size_(size),
      inner_(SizeBetween(shape, dim + 1, shape.order())),
      has_spares_(!Bags::Of(bags_)->is_scattered()),
      span_(length) {
  const int64_t each = size + (has_spares_ ? 2 : 0);
  slices_ = each > 0 ? bags_.size() / each : length > 0 ? bags_.rows() / length : 1;
  const bool fills_slices = slices_ == 1 || (outer_ > 0 && slices_ % outer_ == 0) || slices_ == 0;
  if (!fills_slices || slices_ * each != bags_.size() || slices_ * length != bags_.rows()) {
    Fail("scatter", bags_.size(), " bags of ", bags_.rows(), " rows do not lie along dimension ",
         dim, " of shape ", shape);
  }
}

void Arrangement::Cut() {
  const Bags& bags = *Bags::Of(bags_);
  if (!has_spares_ || bags.device().is_cuda()) return;
  if (outer_ != 1 && outer_ * length_ * inner_ < kWorthACut) return;
  const auto* const old = bags.given().offsets.data<int64_t>();
  const int64_t each = size_ + 2;
  int64_t end = 0;
  begin_ = length_;
  for (int64_t slice = 0; slice < outer_; ++slice) {
    begin_ = std::min(begin_, old[slice * each + 1] - slice * length_);
    end = std::max(end, old[slice * each + each - 1] - slice * length_);
  }
  span_ = end - begin_;
  if (span_ == length_ && outer_ != 1) return;
  has_spares_ = outer_ != 1;
  const int64_t count = has_spares_ ? bags.size() : size_;
  XTensor offsets = View(bags.given().offsets, {count + 1}, has_spares_ ? 0 : 1);
  if (has_spares_ || begin_ > 0) {
    const auto* const from = offsets.data<int64_t>();
    offsets = EmptyLike(offsets);
    auto* const to = offsets.data<int64_t>();
    for (int64_t i = 0; i <= count; ++i) {
      const int64_t slice = i / each;
      to[i] = slice * span_ + std::max<int64_t>(from[i] - slice * length_ - begin_, 0);
    }
  }
  const int64_t rows = outer_ * span_;
  bags_ = Bags::Make({count, rows, rows, std::min(bags.given().longest, span_), offsets});
}

XTensor Arrangement::Rows(const XTensor& x, int64_t places, int64_t rows) const {
  const Shape shape = {rows, slices_ > 0 ? outer_ * inner_ / slices_ : 1};
  if (slices_ != 1 || outer_ == 1) return x.shape() == shape ? x : Reshape(x, shape);
  return Reshape(Transpose(Reshape(x, {outer_, places, inner_}), 0, 1), shape);
}

XTensor Arrangement::RowsOfMembers(const XTensor& x) const {
  if (span_ == length_) return Rows(x, span_, bags_.rows());
  const XTensor part = outer_ == 1 ? Slice(Reshape(x, {length_, inner_}), begin_, begin_ + span_)
                                   : Slice(x, begin_, begin_ + span_, dim_);
  return Rows(part, span_, bags_.rows());
}

XTensor Arrangement::RowsOfBags(const XTensor& y) const {
  return Rows(has_spares_ ? Pad(y, 1, 1, dim_) : y, size_, bags_.size());
}

XTensor Arrangement::Restored(XTensor rows, int64_t places, std::optional<int64_t> count) const {
  if (slices_ == 1 && outer_ != 1)
    rows = Transpose(Reshape(rows, {count.value_or(1), places, outer_, inner_}), 1, 2);
  std::vector<int64_t> lengths(shape_.begin(), shape_.end());
  lengths[dim_] = places;
  if (count) lengths.insert(lengths.begin(), *count);
  const Shape shape(lengths);
  return rows.shape() == shape ? rows : Reshape(rows, shape);
}

XTensor Arrangement::FromMembers(const XTensor& rows) const { return Restored(rows, length_, {}); }

XTensor Arrangement::FromBags(const XTensor& rows, std::optional<int64_t> count) const {
  if (!has_spares_) return Restored(rows, size_, count);
  return Slice(Restored(rows, size_ + 2, count), 1, size_ + 1, dim_ + (count ? 1 : 0));
}

XTensor Arrangement::PlacesOf(const XTensor& rows) const {
  return PlacesAlong(rows, begin_, span_, slices_ / std::max<int64_t>(outer_, 1), length_);
}

}  // namespace sheaf::operations

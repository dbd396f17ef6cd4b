// torch_scatter's groupings, along any dimension and for each slice, as bags along dimension 0.
#pragma once

#include <optional>

#include "sheaf/core/segment/segments.h"

namespace sheaf::operations {

/// Bags for offsets along the last dimension of `indptr`, whose slices have `rows` rows in all.
/// Every slice gets a spare bag at each end, for the rows that it leaves out.
Segments BagsOfIndptr(const XTensor& indptr, int64_t rows);

/// For keys of shape `[outer, length, inner]`, in [0, limit): the first place along the middle
/// dimension that has the same key, in Int64.
XTensor FirstPlaces(const XTensor& keys, int64_t limit);

/// Says how tensors whose dimension `dim` has `length` members, or `size` bags, become rows.
///
/// The bags are those of SplitSlices or of BagsOfIndptr, for each slice of the leading dimensions,
/// and then nothing is copied. Or they are by one vector of keys, which serves all the slices, and
/// then `dim` is moved to the front.
class Arrangement {
 public:
  Arrangement(Segments bags, const Shape& shape, int dim, int64_t length, int64_t size);

  /// Leaves out the members before and after all the offsets, if those can be read without a wait.
  void Cut();

  const Segments& bags() const { return bags_; }

  XTensor RowsOfMembers(const XTensor& x) const;
  /// The rows of spare bags are 0.
  XTensor RowsOfBags(const XTensor& y) const;

  /// The inverses. With `count`, the rows are so many results end to end, and a first dimension is
  /// added for those.
  XTensor FromMembers(const XTensor& rows) const;
  XTensor FromBags(const XTensor& rows, std::optional<int64_t> count = {}) const;

  /// Where rows lie along `dim`; `length` for the row -1.
  XTensor PlacesOf(const XTensor& rows) const;

 private:
  XTensor Rows(const XTensor& x, int64_t places, int64_t rows) const;
  XTensor Restored(XTensor rows, int64_t places, std::optional<int64_t> count) const;

  Segments bags_;
  Shape shape_;
  int dim_;
  int64_t outer_, length_, size_, inner_;
  bool has_spares_;
  int64_t slices_;            ///< That have bags of their own.
  int64_t begin_ = 0, span_;  ///< The members that are not cut off.
};

}  // namespace sheaf::operations

// Running the reduction kernels on tensors. Nothing here records a link.
#pragma once

#include <cmath>

#include "sheaf/core/fold/kernels.h"
#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// What a fold gives besides its values, or with OnlyIndices instead of them. Counts, in Int64,
/// are of the elements that a Mean has not left out.
enum class Extra { None, States, OnlyIndices, CompactIndices, Counts };

inline Extra StatesIf(bool wanted) { return wanted ? Extra::States : Extra::None; }

struct Folded {
  XTensor values;
  /// The states as `[fields, slices]`, or the indices: compact ones are Int32 if all would fit.
  XTensor extra;
};

/// The narrowest type that holds the indices of the slices' elements.
DataType IndexTypeOf(const Slicing& slicing);

Folded FoldSlices(const Sliced& sliced, Fold fold, const FoldOptions& options = {},
                  Extra extra = Extra::None);

/// The same for the fold that gives an operation's values, which copy/stash.h can spare a gradient.
Folded FoldOnce(const Sliced& sliced, Fold fold, const FoldOptions& options = {},
                Extra extra = Extra::None);

/// The sum of each slice of `x`, weighted if `weights` is defined.
inline XTensor SumSlices(const XTensor& x, const Slicing& slicing, const XTensor& weights = {}) {
  return FoldSlices({x, weights, slicing}, weights.defined() ? Fold::Dot : Fold::Sum).values;
}

/// The sum of the rows in each bag.
XTensor SumBags(const XTensor& x, const Segments& bags);

/// The sum of `a` times `b` in each slice, over `divisor`. Nothing overflows unless that does.
inline XTensor DivideDot(const XTensor& a, const XTensor& b, const Slicing& slicing,
                         double divisor) {
  const Number undefined("", std::nan(""), a.dtype());
  return FoldSlices({a, b, slicing}, Fold::WeightedMean, {.empty = undefined, .divisor = divisor})
      .values;
}

/// Spread of the values over their slices' `counts`, or without those over their lengths.
XTensor SpreadMeans(const XTensor& values, const Slicing& slicing, const XTensor& counts);

/// A tensor of the input's shape with each slice's value: everywhere, or only at its index. A row
/// that is in several bags gets the sum.
XTensor Spread(const XTensor& values, const Slicing& slicing, const XTensor& indices = {});

}  // namespace sheaf::detail

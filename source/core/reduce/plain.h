// The recorded steps that the decompositions of reductions are made of.
#pragma once

#include "sheaf/core/fold/slicing.h"
#include "sheaf/tensor/record.h"

namespace sheaf::detail {

/// SumSlices and Spread, recorded.
XTensor RecordedSum(const XTensor& x, const Slicing& slicing);
XTensor RecordedSpread(const char* name, const XTensor& y, const Slicing& slicing);

/// Flags of the shape of `like`: false where `mask` is, or `numbers` has a NaN.
XTensor InclusionMask(const XTensor& like, const XTensor& mask, const XTensor& numbers);

/// `x` with 1 in place of 0, to divide by or to take the root of. An empty slice then sends no NaN
/// to the gradient of its seed.
XTensor NonzeroOr1(const XTensor& x);

/// A reduction's slices, copied if need be so that they are consecutive and do not overlap.
struct PlainSlices {
  explicit PlainSlices(const Sliced& in);

  /// Leaves out the elements for which the flags are false too.
  void Keep(const XTensor& flags);

  /// Of the elements that are kept.
  XTensor Sum(const XTensor& terms) const;
  XTensor Count() const;
  /// The largest of `terms`, as a constant.
  XTensor Peak(const XTensor& terms) const;
  XTensor Spread(const XTensor& y) const { return RecordedSpread("Expand", y, slicing); }

  XTensor x, weights;  ///< With 0 for what is left out.
  XTensor kept;
  Slicing slicing;
};

XTensor PlainMean(const PlainSlices& in);
XTensor PlainWeighted(const PlainSlices& in, bool is_mean);
XTensor PlainDispersion(const PlainSlices& in, double correction, bool root);
XTensor PlainExtreme(const PlainSlices& in, bool smallest);
XTensor PlainLogSumExp(PlainSlices in);
XTensor PlainNorm(PlainSlices in, double p);
XTensor PlainProduct(const PlainSlices& in);

/// The Decomposition that is `function(slices)`. Unless it `reads_x`, it is linear in the input.
template <class Function>
auto OfSlices(const Sliced& in, bool reads_x, Function function) {
  return Decomposition(
      {reads_x || in.skips_nan ? in.x : Nothing(), in.weights},
      [s = in.slicing, mask = in.mask, skips_nan = in.skips_nan, function](Saved x, Saved weights) {
        return function(PlainSlices({x, weights, s, false, mask, skips_nan}));
      });
}

}  // namespace sheaf::detail

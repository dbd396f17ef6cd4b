// The names of the numbers in each fold's state, which are also the planes of its saved states.
// reducers.inc says how they are computed.
#pragma once

namespace sheaf::detail {

struct SumFields {
  enum { kSum, kFields };
};

/// The second is a sum of terms that were scaled down, for when the first overflows.
struct WideSumFields {
  enum { kSum, kShrunk, kFields };
};

struct WeightedMeanFields {
  enum { kScale, kTotal, kGrown, kShrunk, kFields };
  /// A saved state has what rounding took from the mean.
  static constexpr int kRest = kGrown;
};

/// Only ArgExtreme has the position.
struct ExtremeFields {
  enum { kPeak, kPosition, kFields };
};

struct MomentFields {
  enum { kMoves, kCount, kPivot, kMean, kSquares, kFields };
  /// A wide or a saved state has the factor by which the values were scaled.
  static constexpr int kScale = kMoves;
};

/// Of LogSumExp and Norm, whose terms are relative to the peak.
struct RelativeSumFields {
  enum { kPeak, kSum, kFields };
};

struct ProductFields {
  enum { kMantissa, kSteps, kFields };
};

/// The sums of steps and squares are measured from the pivot.
struct SeveralFields {
  enum { kCount, kPivot, kSteps, kSquares, kSum, kMax, kMaxAt, kMin, kMinAt, kFields };
};

}  // namespace sheaf::detail

// The results of Fold::Several. Both devices get them from its state in the same way.
#pragma once

#include <cmath>

#include "sheaf/core/fold/fields.h"
#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/tensor/half.h"

namespace sheaf::detail {

/// One slice's statistics, and what their gradient needs.
struct Summary {
  enum Statistic { kSum, kMean, kMax, kMin, kVariance, kStd, kStatistics };
  /// The last three are times the scale, which brings the root of the squares near 1.
  enum Saved { kScale, kCentre, kCentreRest, kRoot, kSaved };

  /// Which are wanted.
  struct Choice {
    int count = 0;
    int place[kStatistics] = {-1, -1, -1, -1, -1, -1};  ///< In `[bags, count, inner]`, or -1.
    float empty[kStatistics] = {};
  };

  Summary() = default;
  SHEAF_SHARED Summary(const double* state, double correction, const Choice& choice) {
    using F = SeveralFields;
    const double n = state[F::kCount];
    const double share = 1 / n;
    const double step = state[F::kSteps] * share;
    const double rounded = state[F::kSquares] - state[F::kSteps] * step;
    const double squares = rounded < 0 ? 0 : rounded;
    const double root = sqrt(squares);
    const double part = correction == 0 ? share : 1 / (n > correction ? n - correction : 0);
    const double all[kStatistics] = {state[F::kSum],  state[F::kSum] * share, state[F::kMax],
                                     -state[F::kMin], squares * part,         root * sqrt(part)};
    for (int i = 0; i < kStatistics; ++i)
      statistics[i] = n == 0 ? choice.empty[i] : static_cast<float>(all[i]);
    const double size = root > 0 ? Least(Greatest(root, 0x1p-126), 0x1p126) : 1;
    constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
    const auto scale = BitCast<double>(~BitCast<uint64_t>(size) & kExponent) / 2;
    const double centre = (state[F::kPivot] + step) * scale;
    saved[kScale] = static_cast<float>(scale);
    saved[kCentre] = static_cast<float>(centre);
    saved[kCentreRest] = static_cast<float>(centre - saved[kCentre]);
    saved[kRoot] = static_cast<float>(root * scale);
  }

  float statistics[kStatistics];
  float saved[kSaved];
};

}  // namespace sheaf::detail

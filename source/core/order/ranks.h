// Which elements a quantile is made of. Both devices use this, so they agree exactly.
#pragma once

#include <cmath>
#include <cstdint>

#include "sheaf/core/kernel/arithmetic.h"
#include "sheaf/core/reduce/over.h"

namespace sheaf::detail {

/// The element of rank `lower`, counting from 0, moved `fraction` of the way to the next one.
struct QuantileRank {
  int64_t lower;
  double fraction;
};

/// For a slice that is not empty.
SHEAF_SHARED QuantileRank RankOf(QuantileMethod method, double q, int64_t length) {
  using enum QuantileMethod;
  const bool from_one = method == Weibull || method == InvertedCdf;
  const double place = q * static_cast<double>(length + (method == Weibull) - !from_one);
  const auto whole = static_cast<int64_t>(place);
  const double fraction =
      place == static_cast<double>(whole) ? 0 : place - static_cast<double>(whole);
  const bool up = ((method == Higher || method == InvertedCdf) && fraction > 0) ||
                  (method == Nearest && (fraction > 0.5 || (fraction == 0.5 && whole % 2 == 1)));
  const int64_t lower = whole + up - from_one;
  if (lower < 0 || lower >= length - 1) return {lower < 0 ? 0 : length - 1, 0};
  if (method == Linear || method == Weibull) return {lower, fraction};
  return {lower, method == Midpoint && fraction > 0 ? 0.5 : 0};
}

/// Which quantile is wanted of each slice.
struct QuantileRequest {
  SHEAF_SHARED double QOf(int64_t cell) const { return own_qs ? own_qs[cell] : q; }
  SHEAF_SHARED int64_t KeptOf(int64_t cell, int64_t length) const {
    return kept ? kept[cell] : length;
  }

  QuantileMethod method = {};
  double q = 0;
  const double* own_qs = nullptr;
  const int64_t* kept = nullptr;  ///< If elements are left out, how many are not.
};

/// Turns a slice's weights into integer masses, which add up exactly in any order. A power of two
/// brings their total near 2^61, so whole weights stay exact.
class MassScale {
 public:
  MassScale() = default;

  template <class T>
  SHEAF_SHARED MassScale(T mean, int64_t length) {
    // The mean of subnormal weights can have been rounded down, even to 0.
    constexpr double kSmallest = sizeof(T) == 4 ? 0x1p-149 : 0x1p-1074;
    const int shift = 61 - ilogb(mean + kSmallest) - ilogb(static_cast<double>(length)) - 1;
    first_ = ldexp(1.0, shift / 2);
    second_ = ldexp(1.0, shift - shift / 2);
  }

  /// A positive weight never gives 0.
  SHEAF_SHARED uint64_t operator()(double weight) const {
    return Greatest<int64_t>(static_cast<int64_t>(weight * first_ * second_), weight > 0);
  }

 private:
  double first_ = 1, second_ = 1;  ///< Two factors, as one could overflow.
};

/// The cumulative mass that the quantile `q` must reach; `total` is above 0.
SHEAF_SHARED uint64_t MassToReach(double q, uint64_t total) {
  const auto mass = static_cast<uint64_t>(ceil(q * static_cast<double>(total)));
  return q == 1 ? total : Least(total, Greatest<uint64_t>(mass, 1));
}

}  // namespace sheaf::detail

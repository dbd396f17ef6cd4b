#include "mil/data/summary.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "mil/data/dataset.h"

namespace mil {
namespace {

/// SplitMix64's finaliser.
uint64_t Mixed(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

/// With one pattern for both zeros, and one for every NaN.
uint32_t BitsOf(float value) {
  return std::isnan(value) ? 0x7FC00000 : std::bit_cast<uint32_t>(value + 0.0F);
}

}  // namespace

void FeatureSummary::Merge(const FeatureSummary& other) {
  if (other.count == 0) return;
  low = count == 0 ? other.low : std::min(low, other.low);
  high = count == 0 ? other.high : std::max(high, other.high);
  const double step = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + step * step * count * share;
  mean += step * share;
  count += other.count;
}

Summary Summarize(const Instances& rows) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int64_t width = rows.width();
  // Deviations are summed from each feature's first value, so that a large mean costs no digits.
  std::vector<float> first(width, NAN), low(width, kInfinity), high(width, -kInfinity);
  std::vector<double> count(width), sum(width), squares(width);
  for (int64_t r = 0; r < rows.size(); ++r) {
    const float* row = rows[r];
    for (int64_t f = 0; f < width; ++f) {
      first[f] = std::isnan(first[f]) ? row[f] : first[f];
      low[f] = std::min(low[f], row[f]);
      high[f] = std::max(high[f], row[f]);
    }
    for (int64_t f = 0; f < width; ++f) {
      const double step = static_cast<double>(row[f]) - first[f];
      const double known = std::isnan(step) ? 0 : step;
      count[f] += std::isnan(row[f]) ? 0 : 1;
      sum[f] += known;
      squares[f] += known * known;
    }
  }
  Summary summary(width);
  for (int64_t f = 0; f < width; ++f) {
    if (count[f] == 0) continue;
    const double shift = sum[f] / count[f];
    summary[f] = {count[f], first[f] + shift, std::max(0.0, squares[f] - sum[f] * shift), low[f],
                  high[f]};
  }
  return summary;
}

Contents ContentsOf(const Instances& rows) {
  Contents contents;
  for (int64_t r = 0; r < rows.size(); ++r) {
    const float* row = rows[r];
    uint64_t sum = 0;
    for (int64_t f = 0; f < rows.width(); ++f)
      sum += Mixed(static_cast<uint64_t>(f + 1) << 32 | BitsOf(row[f]));
    contents.digest += Mixed(sum);
    for (int64_t f = 0; f < rows.width() && !contents.has_values; ++f)
      contents.has_values = !std::isnan(row[f]);
  }
  return contents;
}

}  // namespace mil

#include "mil/data/summary.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>

#include "mil/data/dataset.h"

namespace mil {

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
    contents.digest += std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(row), rows.width() * sizeof(float)});
    for (int64_t f = 0; f < rows.width() && !contents.has_values; ++f)
      contents.has_values = !std::isnan(row[f]);
  }
  return contents;
}

}  // namespace mil

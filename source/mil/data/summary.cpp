#include "sheaf/mil/data/summary.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sheaf::mil {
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

/// A summary in the making. Checkpoints store a checksum of summaries, so their bits must stay.
class Sums {
 public:
  explicit Sums(int64_t width)
      : first_(width, NAN),
        low_(width, INFINITY),
        high_(width, -INFINITY),
        count_(width),
        sum_(width),
        squares_(width) {}

  void Add(const Instances& rows) {
    const int64_t width = rows.width();
    for (int64_t r = 0; r < rows.size(); ++r) {
      const float* row = rows[r];
      for (int64_t f = 0; f < width; ++f) {
        first_[f] = std::isnan(first_[f]) ? row[f] : first_[f];
        low_[f] = std::min(low_[f], row[f]);
        high_[f] = std::max(high_[f], row[f]);
      }
      for (int64_t f = 0; f < width; ++f) {
        const double step = static_cast<double>(row[f]) - first_[f];
        const double known = std::isnan(step) ? 0 : step;
        count_[f] += std::isnan(row[f]) ? 0 : 1;
        sum_[f] += known;
        squares_[f] += known * known;
      }
    }
  }

  Summary Finish() const {
    Summary summary(count_.size());
    for (size_t f = 0; f < summary.size(); ++f) {
      if (count_[f] == 0) continue;
      const double shift = sum_[f] / count_[f];
      summary[f] = {count_[f], first_[f] + shift, std::max(0.0, squares_[f] - sum_[f] * shift),
                    low_[f], high_[f]};
    }
    return summary;
  }

 private:
  // Deviations are summed from each feature's first value, so that a large mean costs no digits.
  std::vector<float> first_, low_, high_;
  std::vector<double> count_, sum_, squares_;
};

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
  Sums sums(rows.width());
  sums.Add(rows);
  return sums.Finish();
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

std::optional<int64_t> Examined::FirstInfinite() const {
  const auto found = std::ranges::find_if(summary, [](const FeatureSummary& feature) {
    return std::isinf(feature.low) || std::isinf(feature.high);
  });
  return found == summary.end() ? std::nullopt : std::optional(found - summary.begin());
}

Examined Examine(const XTensor& matrix) {
  constexpr int64_t kCachedValues = 1 << 15;
  const int64_t step = kCachedValues / matrix.dim(1) + 1;
  Examined examined{matrix.dim(0)};
  Sums sums(matrix.dim(1));
  for (int64_t first = 0; first < examined.count; first += step) {
    const Instances rows(
        Cast(Slice(matrix, first, std::min(first + step, examined.count)), DataType::Float32));
    sums.Add(rows);
    examined.contents.Merge(ContentsOf(rows));
  }
  examined.summary = sums.Finish();
  return examined;
}

}  // namespace sheaf::mil

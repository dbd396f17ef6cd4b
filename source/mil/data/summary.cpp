#include "sheaf/mil/data/summary.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/examine_kernel.h"

namespace sheaf::mil {
namespace {

/// Runs a kernel that has no sums yet.
Summary SummaryBy(detail::ExamineKernel kernel) {
  const int64_t width = kernel.width;
  std::vector<float> first(width, NAN), low(width, INFINITY), high(width, -INFINITY);
  std::vector<double> count(width), sum(width), squares(width);
  const detail::FeatureSums sums{first.data(), low.data(), high.data(),
                                 count.data(), sum.data(), squares.data()};
  kernel.sums = &sums;
  detail::RunOnCpu(kernel);
  Summary summary(width);
  for (int64_t f = 0; f < width; ++f) {
    if (count[f] == 0) continue;
    const double shift = sum[f] / count[f];
    summary[f] = {count[f], first[f] + shift, std::max(0.0, squares[f] - sum[f] * shift), low[f],
                  high[f]};
  }
  return summary;
}

detail::ExamineKernel KernelFor(const Instances& rows, uint64_t* digest = nullptr) {
  return {rows.data(),   DataType::Float32, rows.size(), rows.width(),
          rows.picked(), nullptr,           digest};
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

Summary Summarize(const Instances& rows) { return SummaryBy(KernelFor(rows)); }

Contents ContentsOf(const Instances& rows) {
  Contents contents;
  detail::RunOnCpu(KernelFor(rows, &contents.digest));
  for (int64_t r = 0; r < rows.size() && !contents.has_values; ++r)
    contents.has_values =
        std::any_of(rows[r], rows[r] + rows.width(), [](float x) { return !std::isnan(x); });
  return contents;
}

std::optional<int64_t> Examined::FirstInfinite() const {
  const auto found = std::ranges::find_if(summary, [](const FeatureSummary& feature) {
    return std::isinf(feature.low) || std::isinf(feature.high);
  });
  return found == summary.end() ? std::nullopt : std::optional(found - summary.begin());
}

Examined Examine(const XTensor& matrix) {
  Examined examined{matrix.dim(0)};
  examined.summary = SummaryBy({matrix.data(), matrix.dtype(), matrix.dim(0), matrix.dim(1),
                                nullptr, nullptr, &examined.contents.digest});
  examined.contents.has_values = std::ranges::any_of(
      examined.summary, [](const FeatureSummary& feature) { return feature.count > 0; });
  return examined;
}

}  // namespace sheaf::mil

#include "sheaf/mil/ridge/normal_scores.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "sheaf/mil/base/threads.h"

namespace sheaf::mil {
namespace {

double NormalShare(double score) { return std::erfc(-score / std::numbers::sqrt2) / 2; }

/// Its inverse. From 0, Newton's steps never overshoot.
double NormalScore(double share) {
  double score = 0, step = 1;
  while (std::abs(step) > 1e-7) {
    step = (share - NormalShare(score)) * std::sqrt(2 * std::numbers::pi) *
           std::exp(score * score / 2);
    score += step;
  }
  return score;
}

/// Returns the scores' deviation.
double Centre(const std::vector<float>& sorted, ScoreCurve& curve) {
  double sum = 0, squares = 0;
  for (const float value : sorted) sum += curve(value);
  const double mean = sum / static_cast<double>(sorted.size());
  for (const float value : sorted) squares += std::pow(curve(value) - mean, 2);
  for (float& score : curve.scores) score = static_cast<float>(score - mean);
  return std::sqrt(squares / static_cast<double>(sorted.size()));
}

/// The knots are evenly spaced in their scores, and equal values share their mean rank.
ScoreCurve NormalCurve(const std::vector<float>& sorted) {
  const auto count = static_cast<double>(sorted.size());
  const double reach = -NormalScore(0.5 / count);
  ScoreCurve curve;
  for (int k = 0; k < kKnots; ++k) {
    const double share = NormalShare(reach * (2.0 * k / (kKnots - 1) - 1));
    curve.values[k] = sorted[static_cast<size_t>(share * count)];
    const auto [first, end] = std::ranges::equal_range(sorted, curve.values[k]);
    const auto ranks = static_cast<double>((first - sorted.begin()) + (end - sorted.begin()));
    curve.scores[k] = static_cast<float>(NormalScore(ranks / 2 / count));
  }
  Centre(sorted, curve);
  return curve;
}

ScoreCurve StandardCurve(const std::vector<float>& sorted, ScoreCurve curve) {
  const double low = sorted.front(), range = sorted.back() - low;
  for (int k = 0; k < kKnots; ++k)
    curve.scores[k] = static_cast<float>((curve.values[k] - low) / range);
  const double deviation = Centre(sorted, curve);
  for (float& score : curve.scores) score = static_cast<float>(score / deviation);
  return curve;
}

/// The same for columns that give the bags the same scores, to two places.
uint64_t DigestOfScores(const ScoreCurve& curve, std::span<const float> column) {
  uint64_t digest = 0;
  for (const float value : column)
    digest = digest * 0x9e3779b97f4a7c15 + static_cast<int64_t>(128 * curve(value)) + 1;
  return digest;
}

}  // namespace

float ScoreCurve::operator()(float value) const {
  if (std::isnan(value)) return 0;
  int below = 0;
  for (const float knot : values) below += knot <= value ? 1 : 0;
  if (below == 0 || below == kKnots) return scores[below == 0 ? 0 : kKnots - 1];
  const double low = values[below - 1], share = (value - low) / (values[below] - low);
  return static_cast<float>(scores[below - 1] + share * (scores[below] - scores[below - 1]));
}

std::vector<ScoreCurve> CurvesOf(const XTensor& aggregates, bool keeps_sizes) {
  const int64_t bags = aggregates.dim(0);
  const XTensor columns = Transpose(aggregates);
  std::vector<std::vector<std::pair<uint64_t, ScoreCurve>>> found(aggregates.dim(1));
  SideBySide(found.size(), [&](size_t c) {
    const std::span<const float> column(columns.data<float>() + c * bags, bags);
    std::vector<float> sorted(column.begin(), column.end());
    std::erase_if(sorted, [](float value) { return std::isnan(value); });
    std::ranges::sort(sorted);
    // What sets only one bag apart says nothing of others.
    const size_t count = sorted.size();
    if (count < 2 || sorted[0] == sorted[count - 1] ||
        (count > 4 && (sorted[0] == sorted[count - 2] || sorted[1] == sorted[count - 1])))
      return;
    const auto add = [&](const ScoreCurve& curve) {
      found[c].emplace_back(DigestOfScores(curve, column), curve);
    };
    add(NormalCurve(sorted));
    if (keeps_sizes) add(StandardCurve(sorted, found[c][0].second));
  });
  std::vector<ScoreCurve> curves;
  std::set<uint64_t> digests;
  for (int64_t c = 0; c < std::ssize(found); ++c) {
    for (auto& [digest, curve] : found[c]) {
      curve.aggregate = c;
      if (digests.insert(digest).second) curves.push_back(curve);
    }
  }
  return curves;
}

}  // namespace sheaf::mil

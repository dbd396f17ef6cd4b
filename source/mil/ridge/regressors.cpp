#include "sheaf/mil/ridge/regressors.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/nested/blocks.h"

namespace sheaf::mil {
namespace {

/// So many bags show well enough how an aggregate is distributed.
constexpr int64_t kRankedBags = 2048;

/// A wide matrix gets fewer statistics, so that they cost little beside its network.
std::vector<Statistic> StatisticsOfMatrix(int64_t features) {
  constexpr int64_t kMostColumns = 2048;
  using enum Statistic;
  std::vector statistics = {Mean, Max, Min, Deviation, Sum};
  statistics.resize(std::clamp<int64_t>(kMostColumns / features, 1, std::ssize(statistics)));
  return statistics;
}

float StatisticOf(const FeatureSummary& feature, Statistic statistic) {
  if (statistic == Statistic::Sum)
    return static_cast<float>(std::clamp<double>(feature.mean * feature.count, -FLT_MAX, FLT_MAX));
  if (feature.count == 0) return NAN;
  if (statistic == Statistic::Min) return feature.low;
  if (statistic == Statistic::Max) return feature.high;
  // The rounding of a summary must not rank bags whose values are all alike.
  if (feature.low == feature.high) return statistic == Statistic::Mean ? feature.low : 0;
  return static_cast<float>(
      statistic == Statistic::Mean ? feature.mean : std::sqrt(feature.squares / feature.count));
}

}  // namespace

Regressors RegressorsFor(const Coder& coder, const Ranks& team, const Indices& bags,
                         const RegressorOptions& options) {
  constexpr int64_t kMostWeights = 1 << 20;
  const Cohort& data = coder.data();
  Regressors regressors{BlocksFor(coder.schema(), coder.coding(), options.lists)};
  if (options.lists && data.has_matrix() && !HoldsMatrix(coder.coding()))
    regressors.of_matrix = StatisticsOfMatrix(data.width());
  regressors.curves = CurvesOf(AggregatesOf(regressors, coder, team, SomeOf(bags, kRankedBags)),
                               options.keeps_sizes);
  regressors.lexicons = LexiconsFor(
      coder, bags, options.lists, std::clamp<int64_t>(kMostWeights / options.outputs, 4096, 65536));
  return regressors;
}

XTensor AggregatesOf(const Regressors& regressors, const Coder& coder, const Ranks& team,
                     const Indices& bags) {
  const Cohort& data = coder.data();
  const int64_t width = regressors.Aggregated(data.width()), of_tree = WidthOf(regressors.blocks);
  const XTensor aggregates = Zeros({std::ssize(bags), width});
  float* const out = aggregates.data<float>();
  if (of_tree > 0) {
    ForEachChunk(data, bags, [&](int64_t first, std::span<const int64_t> chunk) {
      const CodedTree tree = coder.Take(chunk);
      Aggregates(coder, regressors.blocks, tree).Write(out + first * width, width);
    });
  }
  if (regressors.of_matrix.empty()) return aggregates;
  ForEachSummary(data, team, bags, [&](size_t i, const Summary& summary) {
    float* next = out + i * width + of_tree;
    *next++ = static_cast<float>(data.bags[bags[i]].size);
    for (const Statistic statistic : regressors.of_matrix) {
      for (const FeatureSummary& feature : summary) *next++ = StatisticOf(feature, statistic);
    }
  });
  return aggregates;
}

Design DesignOf(const Regressors& regressors, const Coder& coder, const Ranks& team,
                const Indices& bags) {
  const std::vector<ScoreCurve>& curves = regressors.curves;
  const int64_t count = std::ssize(bags), width = 1 + std::ssize(curves);
  Design design{Ones({count, width}), std::vector<std::vector<Term>>(count)};
  // A stretch at a time, so that only the scores are held for all the bags.
  for (int64_t start = 0; start < count; start += kRankedBags) {
    const Indices some(bags.begin() + start, bags.begin() + std::min(start + kRankedBags, count));
    const XTensor aggregates = AggregatesOf(regressors, coder, team, some);
    ForEachChunk(coder.data(), some, [&](int64_t first, std::span<const int64_t> chunk) {
      for (int64_t i = first; i < first + std::ssize(chunk); ++i) {
        const float* const values = aggregates.data<float>() + i * aggregates.dim(1);
        float* next = design.dense.data<float>() + (start + i) * width;
        for (const ScoreCurve& curve : curves) *++next = curve(values[curve.aggregate]);
      }
      if (!regressors.lexicons.empty())
        std::ranges::move(TermsOf(regressors.lexicons, coder, coder.Take(chunk)),
                          design.terms.begin() + start + first);
    });
  }
  return design;
}

std::vector<float> PriorsOf(const Regressors& regressors, const Design& design) {
  // Each block is a family, and so are the matrix and each lexicon. A family's share grows more
  // slowly than its size, so that a patient's age is not lost among a thousand aggregates.
  constexpr double kCrowding = 0.25;
  const std::vector<ScoreCurve>& curves = regressors.curves;
  const std::vector<float> variances = ReduceVariance(design.dense, 0).ToVector<float>();
  std::vector<float> priors = {0};
  const auto add_family = [&](int64_t end_of_aggregates) {
    size_t end = priors.size();
    double variance = 0;
    for (; end <= curves.size() && curves[end - 1].aggregate < end_of_aggregates; ++end)
      variance += variances[end];
    priors.resize(end, static_cast<float>(std::pow(std::max(variance, 1.0), -kCrowding)));
  };
  for (int64_t end = 0; const Block& block : regressors.blocks) {
    if (!block.is_inner) add_family(end += block.width());
  }
  add_family(INT64_MAX);
  // Together, a lexicon's terms have a variance of only 1.
  for (const Lexicon& lexicon : regressors.lexicons)
    priors.insert(priors.end(), lexicon.hashes.size(),
                  static_cast<float>(std::pow(lexicon.hashes.size(), kCrowding)));
  return priors;
}

}  // namespace sheaf::mil

// Each feature's count, mean, spread and range over some rows, leaving out missing values.
#pragma once

#include <cstdint>
#include <vector>

namespace mil {

struct FeatureSummary {
  /// Adds another's rows to these.
  void Merge(const FeatureSummary& other);

  double count = 0;
  double mean = 0;
  double squares = 0;  ///< The sum of squared deviations from the mean.
  float low = 0;
  float high = 0;
};

using Summary = std::vector<FeatureSummary>;

class Instances;

Summary Summarize(const Instances& rows);

/// What is kept of every bag's values, however wide they are.
struct Contents {
  /// A sum over the rows, so their order does not matter. Models store it, so its formula is a part
  /// of their format.
  uint64_t digest = 0;
  bool has_values = false;
};

Contents ContentsOf(const Instances& rows);

}  // namespace mil

// The bootstrap of the scored groups, on which every interval and band rests.
#pragma once

#include "sheaf/mil/base/ranks.h"
#include "sheaf/mil/score/intervals.h"

namespace sheaf::mil {

struct Bootstrap {
  static constexpr int64_t kUsualSamples = 1000;

  int64_t SamplesFor(std::span<const Trial> trials) const;

  std::optional<int64_t> samples = {};  ///< By default 1,000, or none if that would take long.
  uint64_t seed = 0;
};

/// Draws the groups that some trials scored, or else their bags.
class Resampler {
 public:
  using Values = std::vector<double>;

  /// `trials` are the folds of each repeat in turn.
  Resampler(const Cohort& data, std::span<const Trial> trials, const Bootstrap& bootstrap);

  /// The scored ones.
  const std::vector<Indices>& groups() const { return groups_; }
  SampleSizes SampleSizesOf(double support) const;

  /// What `measure` gives for each sample, from a weight for each bag of the data. It runs on
  /// several threads, and the `ranks` share the samples.
  std::vector<Values> Measure(const std::function<Values(const Values&)>& measure,
                              const Notices& notices = {}, const Ranks& ranks = Alone()) const;

 private:
  int64_t bags_, samples_, repeats_;
  uint64_t seed_;
  std::vector<Indices> groups_;
  double reuse_;
};

/// SampleSizes::reuse of some trials.
double ReuseOf(const Cohort& data, std::span<const Trial> trials);

/// The values in one column of `rows` that are not NaN.
std::vector<double> ColumnOf(const std::vector<std::vector<double>>& rows, size_t column);

}  // namespace sheaf::mil

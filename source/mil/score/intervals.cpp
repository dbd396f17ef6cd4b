#include "sheaf/mil/score/intervals.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace sheaf::mil {
namespace {

/// The 97.5th percentile of Student's t, by its Cornish-Fisher expansion.
double StudentQuantile(double freedom) {
  return kNormalQuantile +
         (2.3723 + (2.8225 + (2.5558 + 1.5895 / freedom) / freedom) / freedom) / freedom;
}

/// For an error, which has no upper bound: the percentiles, `reach` deviations out on a logarithmic
/// scale.
std::pair<double, double> IntervalOfError(double error, const XTensor& samples, double reach) {
  if (error == 0) return {0, 0};
  const auto at = [&](double share) {
    return error * std::pow(std::max(ReduceQuantile(samples, share).Item<double>(), 0.0) / error,
                            reach / kNormalQuantile);
  };
  return {std::min(error, at(0.025)), std::max(error, at(0.975))};
}

/// For a score between 0 and 1: Wilson's interval of a proportion that has this deviation.
std::pair<double, double> IntervalOfShare(double score, double deviation, double reach,
                                          double support) {
  const double variety = score * (1 - score);
  const bool is_at_end = variety < 1e-12;
  // Such as the balanced accuracy of a model that always says the same, whichever the bags.
  if (!is_at_end && deviation < 1e-12) return {score, score};
  const double pull = is_at_end ? 0 : std::pow(reach * deviation, 2) / variety,
               half = std::sqrt(pull * (variety + pull / 4));
  // No resampling shows a kind of bag that the sample lacks, and so large a share may be of one.
  const double unseen = 1 / (1 + support / std::pow(kNormalQuantile, 2));
  return {std::clamp((score + pull / 2 - half) / (1 + pull), 0.0, score * (1 - unseen)),
          std::min(1.0,
                   std::max((score + pull / 2 + half) / (1 + pull), score + (1 - score) * unseen))};
}

}  // namespace

double SampleSizes::Inflation() const {
  // The bootstrap keeps the models fixed. But where a chance likeness of two bags helps a model of
  // the first to score the second, it also helps a model of the second to score the first. Those
  // terms are the same and not independent, which doubles their variance. That leaves out what is
  // due to a network's seed: about half as much again, until the repeats average it away.
  return 1 + reuse / (1 + 0.5 / repeats);
}

double SampleSizes::Reach() const { return StudentQuantile(groups - 1) * std::sqrt(Inflation()); }

double SupportOf(const std::string& metric, const Problem& problem, size_t task,
                 const std::vector<Indices>& groups) {
  const Task& asked = problem.tasks[task];
  const auto all = static_cast<double>(groups.size());
  if (asked.is_regression() || metric == "accuracy") return all;
  // The groups that hold each class, or an event.
  std::vector<double> counts(asked.outputs());
  std::vector<const Indices*> last(counts.size());
  for (const Indices& group : groups) {
    for (const int64_t bag : group) {
      if (asked.is_survival && !problem.events[bag]) continue;
      const int64_t kind = asked.is_survival ? 0 : std::llround(problem.targets[task][bag]);
      counts[kind] += std::exchange(last[kind], &group) != &group ? 1 : 0;
    }
  }
  if (metric == "specificity") return asked.is_binary() ? counts[0] : all;
  if (asked.is_binary() && (metric == "sensitivity" || metric == "average_precision"))
    return counts[1];
  // A mean over the classes is as sure as one proportion of so many.
  std::erase(counts, 0);
  double inverses = 0;
  for (const double count : counts) inverses += 1 / count;
  return counts.empty() ? 0 : std::min(all, std::pow(counts.size(), 2) / inverses);
}

std::pair<double, double> ConfidenceInterval(const Metric& metric,
                                             const std::vector<double>& samples,
                                             const SampleSizes& sizes) {
  if (samples.size() < 2 || std::isnan(metric.value)) return {NAN, NAN};
  const double reach = sizes.Reach();
  const XTensor values = FromVector(samples, {std::ssize(samples)});
  if (metric.name == "rmse") return IntervalOfError(metric.value, values, reach);
  if (metric.name != "r2")
    return IntervalOfShare(std::clamp(metric.value, 0.0, 1.0), Deviation(samples), reach,
                           sizes.support);
  const auto [low, high] = IntervalOfError(1 - metric.value, 1 - values, reach);
  return {1 - high, 1 - low};
}

}  // namespace sheaf::mil

#include "sheaf/mil/model/calibration.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace sheaf::mil {
namespace {

using Numbers = std::vector<double>;

/// Of a likelihood. Each held-out bag also trains the other parts' models, which doubles the
/// variance.
constexpr double kWeight = 0.5;

/// The posterior mean of a scale, given the logarithm of its likelihood. The prior is chi-squared
/// with one degree of freedom: its mean is 1, the network's own scale, but most of it lies nearer
/// to 0. Unlike the likeliest scale, the mean is never 0 or negative, nor infinite where the
/// classes lie apart.
double MeanScale(const std::function<double(double)>& likelihood) {
  constexpr int kPoints = 32;
  constexpr double kNegligible = 10;
  double low = -7, high = 3.5, mean = 1;
  // The first grid of logarithms finds the posterior, and the second resolves it.
  for (int pass = 0; pass < 2; ++pass) {
    const double step = (high - low) / (kPoints - 1), first = low;
    Numbers densities;
    densities.reserve(kPoints);
    for (int i = 0; i < kPoints; ++i) {
      const double scale = std::exp(first + i * step);
      densities.push_back(kWeight * likelihood(scale) + (std::log(scale) - scale) / 2);
    }
    const double top = std::ranges::max(densities);
    double mass = 0, moment = 0;
    std::swap(low, high);
    for (int i = 0; i < kPoints; ++i) {
      mass += std::exp(densities[i] - top);
      moment += std::exp(densities[i] - top + first + i * step);
      if (densities[i] < top - kNegligible) continue;
      low = std::min(low, first + std::max(i - 1, 0) * step);
      high = std::max(high, first + std::min(i + 1, kPoints - 1) * step);
    }
    mean = moment / mass;
  }
  return mean;
}

/// The same, but no less than most of its standard error where there is no signal. Below that it
/// would follow the noise of the other folds' bags, and so rank the bags of two folds worse than
/// chance.
double RankingScale(const std::function<double(double)>& likelihood) {
  constexpr double kStep = 0.1, kLeastErrors = 0.8;
  double curvature = 2 * likelihood(0);
  for (const double step : {-kStep, kStep}) curvature -= likelihood(step);
  const double least = kLeastErrors * kStep / std::sqrt(std::max(kWeight * curvature, 1e-12));
  return std::max(MeanScale(likelihood), std::min(least, 1.0));
}

/// Each class's share of `bags`, with half a bag added so that none is 0.
Numbers ClassShares(const Problem& problem, size_t task, const Indices& bags, bool balance) {
  const Indices sizes = problem.ClassSizes(task, bags);
  const auto classes = static_cast<double>(sizes.size()), all = static_cast<double>(bags.size());
  Numbers shares;
  for (const int64_t size : sizes)
    shares.push_back(balance ? 1 / classes
                             : (static_cast<double>(size) + 0.5) / (all + classes / 2));
  return shares;
}

/// A logistic regression of the held-out bags' classes on their logits, with one slope, and an
/// offset for each class.
class ClassFit {
 public:
  ClassFit(const Problem& problem, size_t task, std::span<const HeldOut> parts,
           const Indices& training, const Indices& population, bool balance)
      : shares_(ClassShares(problem, task, training, balance)),
        wanted_(ClassShares(problem, task, population, balance)),
        offsets_(shares_.size()) {
    const Tasks& tasks = problem.tasks;
    const int64_t first = FirstOutput(tasks, task), outputs = FirstOutput(tasks, tasks.size());
    const Numbers actual = ClassShares(problem, task, training, false);
    for (const HeldOut& part : parts) {
      const Indices seen = problem.ClassSizes(task, part.training);
      for (size_t i = 0; i < part.bags.size(); ++i) {
        const int64_t label = std::llround(problem.targets[task][part.bags[i]]);
        if (seen[label] == 0) continue;
        Case& one = cases_.emplace_back(Case{label, shares_[label] / actual[label]});
        for (size_t c = 0; c < shares_.size(); ++c)
          one.evidence.push_back(
              std::log(std::max(part.predictions[i * outputs + first + c], 1e-30) / wanted_[c]));
      }
    }
  }

  /// Fits the offsets for a scale, and returns the logarithm of the likelihood with their prior.
  double Fit(double scale) {
    constexpr int kMostSteps = 30;
    // A network's logits are seldom off by more than a half, so few bags should not move them far.
    constexpr double kPrecision = 8;
    double likelihood = 0, longest = 1;
    for (int step = 0; step < kMostSteps && longest > 1e-3; ++step) {
      Numbers slopes(shares_.size()), curvatures(shares_.size());
      likelihood = Measure(scale, slopes, curvatures);
      longest = 0;
      for (size_t c = 0; c < shares_.size(); ++c) {
        likelihood -= kPrecision * offsets_[c] * offsets_[c] / 2;
        // All the offsets move at once, and twice the diagonal bounds their Hessian.
        const double move = std::clamp(
            (slopes[c] - kPrecision * offsets_[c]) / (2 * curvatures[c] + kPrecision), -1.0, 1.0);
        offsets_[c] += move;
        longest = std::max(longest, std::abs(move));
      }
    }
    return likelihood;
  }

  /// The offsets were fitted beside the training bags' shares, and now go with the wanted ones.
  Numbers Shifts(double scale) {
    Fit(scale);
    Numbers shifts = offsets_;
    for (size_t c = 0; c < shifts.size(); ++c) shifts[c] += (1 - scale) * std::log(wanted_[c]);
    return shifts;
  }

 private:
  struct Case {
    int64_t label;
    double weight;
    Numbers evidence = {};  ///< Each class's logit, less that of its wanted share.
  };

  double Measure(double scale, Numbers& slopes, Numbers& curvatures) const {
    // As in Platt's method, n bags that are all right do not warrant odds of more than about n.
    const double smoothing = 2 / (static_cast<double>(cases_.size()) + 2);
    Numbers starts = offsets_, logits(shares_.size());
    for (size_t c = 0; c < starts.size(); ++c) starts[c] += std::log(shares_[c]);
    double likelihood = 0;
    for (const auto& [label, weight, evidence] : cases_) {
      for (size_t c = 0; c < logits.size(); ++c) logits[c] = starts[c] + scale * evidence[c];
      double total = 0;
      for (const double logit : logits) total += std::exp(logit);
      total = std::log(total);
      for (int64_t c = 0; c < std::ssize(logits); ++c) {
        const double wanted = (c == label ? 1 - smoothing : 0) + smoothing * shares_[c],
                     said = std::exp(logits[c] - total);
        likelihood += weight * wanted * (logits[c] - total);
        slopes[c] += weight * (wanted - said);
        curvatures[c] += weight * said * (1 - said);
      }
    }
    return likelihood;
  }

  Numbers shares_, wanted_, offsets_;
  std::vector<Case> cases_;
};

double MeanTarget(const Numbers& targets, const Indices& bags) {
  FeatureSummary summary;
  for (const int64_t bag : bags) summary.Merge({.count = 1, .mean = targets[bag]});
  return summary.mean;
}

/// Of the values' distances from the mean of their model's training bags.
double RegressionScale(const Problem& problem, size_t task, std::span<const HeldOut> parts) {
  const Tasks& tasks = problem.tasks;
  const int64_t first = FirstOutput(tasks, task), outputs = FirstOutput(tasks, tasks.size());
  std::vector<std::pair<double, double>> pairs;
  for (const HeldOut& part : parts) {
    const double mean = MeanTarget(problem.targets[task], part.training);
    for (size_t i = 0; i < part.bags.size(); ++i)
      pairs.emplace_back(part.predictions[i * outputs + first] - mean,
                         problem.targets[task][part.bags[i]] - mean);
  }
  return MeanScale([&](double scale) {
    double squares = std::numeric_limits<double>::min();
    for (const auto& [said, wanted] : pairs) squares += std::pow(scale * said - wanted, 2);
    return -std::log(squares) * static_cast<double>(pairs.size()) / 2;
  });
}

/// As a function of the risks' scale, with Breslow's treatment of ties.
std::function<double(double)> CoxOf(const Problem& problem, std::span<const HeldOut> parts) {
  std::vector<Indices> latest_first;
  for (const HeldOut& part : parts) {
    SortBy(latest_first.emplace_back(Count(std::ssize(part.bags))), [&](int64_t a, int64_t b) {
      return problem.targets[0][part.bags[a]] > problem.targets[0][part.bags[b]];
    });
  }
  return [&problem, parts, latest_first](double scale) {
    double likelihood = 0;
    for (size_t p = 0; p < parts.size(); ++p) {
      const Indices &order = latest_first[p], &bags = parts[p].bags;
      const auto time = [&](size_t at) { return problem.targets[0][bags[order[at]]]; };
      double at_risk = -HUGE_VAL;
      for (size_t at = 0, added = 0; at < order.size(); ++at) {
        for (; added < order.size() && time(added) >= time(at); ++added) {
          const double risk = scale * parts[p].predictions[order[added]];
          at_risk = std::max(at_risk, risk) + std::log1p(std::exp(-std::abs(at_risk - risk)));
        }
        if (problem.events[bags[order[at]]])
          likelihood += scale * parts[p].predictions[order[at]] - at_risk;
      }
    }
    return likelihood;
  };
}

}  // namespace

Calibration Calibration::None(const Tasks& tasks) {
  return {Numbers(tasks.size(), 1), Numbers(FirstOutput(tasks, tasks.size()))};
}

Calibration FitCalibration(const Problem& problem, std::span<const HeldOut> parts,
                           const Indices& training, const Indices& population, bool balance) {
  if (problem.tasks[0].is_survival) return {{RankingScale(CoxOf(problem, parts))}, {0}};
  Calibration calibration;
  auto& [scales, shifts] = calibration;
  for (size_t task = 0; task < problem.tasks.size(); ++task) {
    if (problem.tasks[task].is_regression()) {
      scales.push_back(RegressionScale(problem, task, parts));
      shifts.push_back((1 - scales.back()) * MeanTarget(problem.targets[task], training));
      continue;
    }
    ClassFit fit(problem, task, parts, training, population, balance);
    scales.push_back(RankingScale([&](double scale) { return fit.Fit(scale); }));
    for (const double shift : fit.Shifts(scales.back())) shifts.push_back(shift);
  }
  return calibration;
}

double CoxLikelihood(const Problem& problem, std::span<const HeldOut> parts) {
  return CoxOf(problem, parts)(1);
}

}  // namespace sheaf::mil

#include "sheaf/mil/score/survival.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace sheaf::mil {
namespace {

/// How many of each half are at risk at some time, and how many have the event then.
struct RiskSet {
  std::array<double, 2> at_risk = {}, events = {};
};

/// By time.
std::map<double, RiskSet> RiskSetsOf(const std::array<Times, 2>& halves) {
  std::map<double, RiskSet> sets;
  for (const int half : {0, 1}) {
    for (const auto& [time, is_event] : halves[half]) {
      ++sets[time].at_risk[half];
      sets[time].events[half] += is_event ? 1 : 0;
    }
  }
  std::array<double, 2> later = {};
  for (auto set = sets.rbegin(); set != sets.rend(); ++set) {
    for (const int half : {0, 1}) later[half] = set->second.at_risk[half] += later[half];
  }
  return sets;
}

double LogRankOf(const std::map<double, RiskSet>& sets) {
  double excess = 0, variance = 0;
  for (const auto& [time, set] : sets) {
    const double all = set.at_risk[0] + set.at_risk[1], events = set.events[0] + set.events[1],
                 share = set.at_risk[1] / all;
    excess += set.events[1] - events * share;
    if (all > 1) variance += events * share * (1 - share) * (all - events) / (all - 1);
  }
  return variance > 0 ? excess * excess / variance : NAN;
}

/// The slope and the information of Cox's partial likelihood, at a logarithm of the hazard ratio.
std::pair<double, double> CoxSlope(const std::map<double, RiskSet>& sets, double log_ratio) {
  const double ratio = std::exp(log_ratio);
  double slope = 0, information = 0;
  for (const auto& [time, set] : sets) {
    const double events = set.events[0] + set.events[1];
    slope += set.events[1];
    for (int tie = 0; tie < events; ++tie) {
      const double low = set.at_risk[0] - set.events[0] * tie / events,
                   high = (set.at_risk[1] - set.events[1] * tie / events) * ratio,
                   share = high / (low + high);
      slope -= share;
      information += share * (1 - share);
    }
  }
  return {slope, information};
}

/// It has a finite estimate only if each half has an event while some of the other are at risk.
double LogHazardRatioOf(const std::map<double, RiskSet>& sets) {
  for (const int half : {0, 1}) {
    if (std::ranges::none_of(sets, [half](const auto& set) {
          return set.second.events[half] > 0 && set.second.at_risk[1 - half] > 0;
        }))
      return NAN;
  }
  double low = -64, high = 64;
  while (high - low > 1e-12) {
    const double middle = (low + high) / 2;
    (CoxSlope(sets, middle).first > 0 ? low : high) = middle;
  }
  return low;
}

}  // namespace

std::vector<BandedPoint> KaplanMeier(Times times) {
  std::vector<BandedPoint> curve = {{0, 1, 1, 1}};
  double share = 1, greenwood = 0;
  for (const auto& [time, set] : RiskSetsOf({std::move(times), {}})) {
    const double at_risk = set.at_risk[0], events = set.events[0];
    share *= 1 - events / at_risk;
    if (share == 0 || share == 1) {
      curve.push_back({time, share, share, share});
      continue;
    }
    greenwood += events / (at_risk * (at_risk - events));
    const double power = std::exp(kNormalQuantile * std::sqrt(greenwood) / std::log(share));
    curve.push_back({time, share, std::pow(share, 1 / power), std::pow(share, power)});
  }
  return curve;
}

RiskGroups::RiskGroups(const Problem& problem, const Trial& trial, double inflation) {
  std::vector<bool> is_placed(problem.data.size());
  for (size_t i = 0; i < trial.bags.size(); ++i) {
    const int64_t bag = trial.bags[i];
    if (!is_placed[bag])
      halves[trial.predictions[i][0] > 0 ? 1 : 0].emplace_back(problem.targets[0][bag],
                                                               problem.events[bag]);
    is_placed[bag] = true;
  }
  const std::map<double, RiskSet> sets = RiskSetsOf(halves);
  log_rank = LogRankOf(sets);
  p = std::erfc(std::sqrt(log_rank / inflation / 2));
  const double log_ratio = LogHazardRatioOf(sets),
               reach = kNormalQuantile * std::sqrt(inflation / CoxSlope(sets, log_ratio).second);
  hazard_ratio = std::exp(log_ratio);
  low = std::exp(log_ratio - reach);
  high = std::exp(log_ratio + reach);
}

}  // namespace sheaf::mil

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "app/reading.h"
#include "sheaf/mil/score/intervals.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil::test {
namespace {

/// Bags of one row of noise, with these labels.
Cohort NoiseWith(const std::vector<std::vector<std::string>>& labels, uint64_t seed = 1) {
  Cohort data;
  for (const std::vector<std::string>& own : labels) {
    data.bags.emplace_back().labels = own;
    data.bags.back().name = Text(data.size());
  }
  Generator generator(seed);
  SetTable(data, Normal({data.size(), 8}, generator), Count(data.size()));
  return data;
}

std::vector<std::vector<std::string>> Alternating(int bags) {
  std::vector<std::vector<std::string>> labels;
  labels.reserve(bags);
  for (int bag = 0; bag < bags; ++bag) labels.push_back({Text(bag % 2)});
  return labels;
}

/// 6,000 predictions that are `sureness` times as sure as they should be, and their calibration.
Calibration CalibrationOf(const Task& task, double sureness) {
  Generator generator(1);
  std::normal_distribution<double> normal;
  std::exponential_distribution<double> wait;
  std::vector<std::vector<std::string>> labels;
  std::vector<double> predictions;
  for (int bag = 0; bag < 6000; ++bag) {
    std::vector<double> odds, said;
    double total = 0;
    for (int64_t c = 0; c < task.outputs(); ++c) {
      const double logit = normal(generator);
      odds.push_back(std::exp(logit));
      total += said.emplace_back(std::exp(sureness * logit + (c == 1 ? 0.5 : 0)));
    }
    for (const double one : said)
      predictions.push_back(task.has_classes() ? one / total : std::log(one));
    if (task.has_classes()) {
      labels.push_back({Text(std::discrete_distribution(odds.begin(), odds.end())(generator))});
    } else if (task.is_survival) {
      const double death = wait(generator) / odds[0], lost = wait(generator);
      labels.push_back({Text(std::min(death, lost)), Text(death < lost)});
    } else {
      labels.push_back({Text(std::log(odds[0]) + normal(generator))});
    }
  }
  const Cohort data = NoiseWith(labels);
  const Indices all = Count(data.size());
  const HeldOut part{all, all, predictions};
  return FitCalibration(Problem(data, {task}), {&part, 1}, all, all, false);
}

TEST(Calibration, RecoversThePlantedScale) {
  for (const Task& task :
       {Task{{"0", "1"}}, Task{{"0", "1", "2"}}, Task{.is_survival = true}, Task{}}) {
    for (const double sureness : {0.5, 4.0}) {
      const auto [scales, shifts] = CalibrationOf(task, sureness);
      EXPECT_NEAR(scales[0] * sureness, 1, 0.08) << task.outputs() << task.is_survival;
      EXPECT_NEAR(shifts[task.has_classes() ? 1 : 0] - (task.has_classes() ? shifts[0] : 0),
                  task.has_classes() ? -0.5 / sureness : 0, 0.12);
    }
  }
}

TEST(Calibration, NeverTurnsTheOrderRoundNorFollowsNoise) {
  // The slope's standard error is 2 over the root of 3,000, for log-odds with a variance of 2.
  EXPECT_NEAR(CalibrationOf(Task{{"0", "1"}}, -1).scales[0], 0.8 * 2 / std::sqrt(3000 * 2), 0.002);
}

TEST(Calibration, DoesNotRankDrawnFoldsByTheirShares) {
  // A bag that is left out alone leaves its own class the rarer one.
  constexpr int kDraws = 24;
  Recipe recipe;
  recipe.architecture.hidden = {8};
  recipe.epochs = 2;
  recipe.chosen.epochs = true;
  double auc = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Cohort data = NoiseWith(Alternating(20), draw);
    const Problem problem(data, {Task{{"0", "1"}}});
    Notices notices;
    const Validation validation =
        CrossValidate(problem, recipe, {.folds = 20}, {Device::Cpu()}, notices);
    auc += Estimates(problem, validation.trials, {0}, notices)[2].mean / kDraws;
  }
  EXPECT_NEAR(auc, 0.5, 0.1);
}

// A nearest-mean classifier stands in for the network. Cross-validated on noise, its AUC varies
// twice as much as a bootstrap of its predictions says.
TEST(Intervals, CoverChanceThoughTheFoldsTrainEachOther) {
  constexpr int kBags = 40, kFolds = 10, kDraws = 300;
  int covered = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Cohort data = NoiseWith(Alternating(kBags), draw);
    const Instances rows(data.table);
    std::vector<Trial> trials(kFolds);
    for (int fold = 0; fold < kFolds; ++fold) {
      Trial& trial = trials[fold];
      for (int bag = 0; bag < kBags; ++bag)
        (bag / 2 % kFolds == fold ? trial.bags : trial.training).push_back(bag);
      for (const int64_t bag : trial.bags) {
        double score = 0;
        for (const int64_t other : trial.training)
          score += (other % 2 == 1 ? 1 : -1) *
                   std::inner_product(rows[bag], rows[bag] + 8, rows[other], 0.0);
        trial.predictions.push_back({-score, score});
      }
    }
    Notices notices;
    const Estimate auc = Estimates(Problem(data, {Task{{"0", "1"}}}), trials, {100}, notices)[2];
    covered += auc.low <= 0.5 && 0.5 <= auc.high ? 1 : 0;
  }
  EXPECT_GE(covered, 0.92 * kDraws);
  EXPECT_LE(covered, 0.99 * kDraws);
}

TEST(Intervals, AreWilsonsForAProportion) {
  // Wilson's intervals of 80 in 100, and of 0 in 10.
  const double step = std::sqrt(0.8 * 0.2 / 100 / 2);
  EXPECT_THAT(ConfidenceInterval({"accuracy", 0.8}, {0.8 - step, 0.8 + step}, {1e9, 100}),
              testing::Pair(testing::DoubleNear(0.7112, 1e-4), testing::DoubleNear(0.8666, 1e-4)));
  EXPECT_THAT(ConfidenceInterval({"sensitivity", 0}, {0, 0}, {50, 10}),
              testing::Pair(0, testing::DoubleNear(0.2775, 1e-4)));
}

}  // namespace
}  // namespace sheaf::mil::test

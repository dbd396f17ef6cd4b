// Training a Model, and measuring it on bags that it has not seen.
#pragma once

#include <functional>
#include <vector>

#include "mil/dataset.h"
#include "mil/model.h"

namespace mil {

struct Settings {
  sheaf::Device device = sheaf::Device::Cpu();
  Pool pool = Pool::Attention;
  uint64_t seed = 0;
};

struct Score {
  double accuracy = 0;
  double auc = 0;
};

/// Each bag's fold, with each class spread over the folds as evenly as it can be.
std::vector<int> StratifiedFolds(const std::vector<float>& labels, int folds,
                                 sheaf::Generator& generator);

/// The mean over `repeats` stratified cross-validations, each scored on all its held-out logits
/// together. `report` is told each one's score. Throws InputError if there are too few bags.
Score CrossValidate(const Dataset& data, const Settings& settings, int folds, int repeats,
                    const std::function<void(int repeat, const Score&)>& report = {});

struct DemoResult {
  Score score;
  double key_hits = 0;  ///< The share of positive bags whose top-scored instance is a planted one.
};

/// Trains on the first three quarters of the bags and tests on the rest. An instance's score is the
/// logit that it gets as a bag of its own.
DemoResult RunDemo(const PlantedData& planted, const Settings& settings);

}  // namespace mil

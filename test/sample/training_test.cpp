#include "mil/training.h"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "mil/metrics.h"
#include "mil/read.h"
#include "support/testing.h"

namespace sheaf::test {
namespace {

TEST(Metrics, MatchWorkedValues) {
  EXPECT_EQ(mil::Accuracy({2, -1, 1, -3}, {1, 1, 0, 0}), 0.5);
  EXPECT_EQ(mil::Auc({2, -1, 1, -3}, {1, 1, 0, 0}), 0.75);
  EXPECT_EQ(mil::Auc({1, 1, 0}, {1, 0, 0}), 0.75);
}

TEST(Folds, SpreadEachClassEvenly) {
  std::vector<float> labels(30);
  std::fill_n(labels.begin(), 10, 1);
  Generator generator(1);
  const std::vector<int> folds = mil::StratifiedFolds(labels, 5, generator);
  for (int fold = 0; fold < 5; ++fold) {
    EXPECT_EQ(std::count(folds.begin(), folds.begin() + 10, fold), 2);
    EXPECT_EQ(std::count(folds.begin() + 10, folds.end(), fold), 4);
  }
}

TEST(Scaling, IsFittedOnTheGivenBagsOnly) {
  const mil::Dataset data{FromVector<float>({1, 7, 3, 7, 100, 9}, {3, 2}), {{0, 1}, {2}}, {0, 1}};
  EXPECT_THAT(mil::Standardize(data, std::vector<int64_t>{0}).features,
              Holds({-1, 0, 1, 0, 98, 0}));
}

SHEAF_ON_BOTH_DEVICES(Mil);

TEST_P(Mil, EachPoolingFindsPlantedInstances) {
  Generator generator(1);
  const mil::PlantedData planted = mil::PlantBags(400, generator);
  for (const mil::Pool pool : {mil::Pool::Max, mil::Pool::Mean, mil::Pool::LogSumExp,
                               mil::Pool::Attention, mil::Pool::TopK}) {
    const mil::DemoResult result = mil::RunDemo(planted, {device(), pool});
    EXPECT_GT(result.score.auc, 0.85) << static_cast<int>(pool);
    EXPECT_GT(result.key_hits, 0.8) << static_cast<int>(pool);
  }
}

TEST_P(Mil, MedianAndTopKPoolTheRightInstances) {
  // Models from one seed have the same weights, so pools that pick the same rows give the same
  // logit.
  const auto logit = [&](mil::Pool pool, const std::vector<float>& instances) {
    Generator generator(1);
    return mil::Model(1, pool, generator, device())
        .Logits(Reshape(Vector(instances), {-1, 1}), Segments::FromLengths({std::ssize(instances)}))
        .Item<float>();
  };
  EXPECT_NEAR(logit(mil::Pool::Median, {2, 90, 2}), logit(mil::Pool::Mean, {2}), 1e-5);
  EXPECT_NEAR(logit(mil::Pool::TopK, {2, 90}), logit(mil::Pool::Mean, {2, 90}), 1e-5);
  EXPECT_NEAR(logit(mil::Pool::TopK, {2, 2, 2, 90, 90, 90}), logit(mil::Pool::Max, {2, 90}), 1e-5);
}

TEST_P(Mil, TheSeedDecidesTheResult) {
  Generator generator(1);
  const mil::Dataset data = mil::PlantBags(30, generator).data;
  const auto auc = [&](uint64_t seed) {
    return mil::CrossValidate(data, {.device = device(), .seed = seed}, 2, 1).auc;
  };
  EXPECT_EQ(auc(1), auc(1));
  EXPECT_NE(auc(1), auc(2));
}

TEST_P(Mil, LearnsMusk1ButNotItsShuffledLabels) {
  const char* folder = std::getenv("SHEAF_MIL_DATA");
  const auto path =
      std::filesystem::path(folder ? folder : SHEAF_SOURCE_DIR "/../shared/data/mil") /
      "clean1.data";
  if (!std::filesystem::exists(path))
    GTEST_SKIP() << "set SHEAF_MIL_DATA to a folder with clean1.data";
  mil::Dataset data = mil::ReadDataset(path, std::cerr);
  EXPECT_GE(mil::CrossValidate(data, {device()}, 10, 5).accuracy, 0.86);
  Generator generator(1);
  double accuracy = 0;
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    std::shuffle(data.labels.begin(), data.labels.end(), generator);
    accuracy += mil::CrossValidate(data, {device()}, 5, 1).accuracy / 4;
  }
  EXPECT_NEAR(accuracy, 0.5, 0.1);
}

}  // namespace
}  // namespace sheaf::test

#include <algorithm>
#include <cmath>
#include <set>

#include "app/reading.h"
#include "mil/score/demo.h"
#include "mil/score/validation.h"

namespace mil::test {
namespace {

using namespace sheaf;
using sheaf::test::BytesIn;
using sheaf::test::Holds;
using sheaf::test::TemporaryFolder;

const Task& Binary() {
  static const Task task{{"0", "1"}};
  return task;
}

Dataset Planted(int64_t bags) {
  Generator generator(1);
  return PlantBags(bags, generator).data;
}

Recipe Quick(int epochs) {
  Recipe recipe;
  recipe.architecture.hidden = {32};
  recipe.epochs = epochs;
  return recipe;
}

std::vector<FoldResult> Validate(const Problem& problem, const Recipe& recipe,
                                 const ValidationOptions& options, Device device) {
  std::ostringstream notes;
  return CrossValidate(problem, recipe, options, device, notes);
}

TEST_F(Reading, ScalesAndImputesFromTheTrainingBagsOnly) {
  const Dataset data = Read("0,a,1,7,?\n0,a,3,7,4\n0,a,?,7,8\n1,b,4,9,?\n1,c,-3e38,9,2\n");
  const Scaling scaling = FitScaling(Problem(data, Binary()), {0});
  Batches(data, {}, Device::Cpu()).ForEach({1, 2}, scaling, 0, [](const Batch& batch) {
    EXPECT_THAT(batch.features, Holds({2, 0, 0, -Scaling::kLimit, 0, -2}));
  });
}

TEST(Batches, KeepToTheirBudgetAndSampleLargeBags) {
  const Dataset data = Planted(50);
  const Scaling scaling = FitScaling(Problem(data, Binary()), Count(50));
  Indices seen;
  Batches(data, {.bags = 4, .rows = 30}, Device::Cpu())
      .ForEach(Count(50), scaling, 0, [&](const Batch& batch) {
        EXPECT_TRUE(batch.bags.size() == 1 || (batch.bags.size() <= 4 && batch.bags.rows() <= 30));
        seen.insert(seen.end(), batch.members.begin(), batch.members.end());
      });
  EXPECT_EQ(seen, Count(50));
  std::set<float> drawn;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Batches(data, {.sample = 3}, Device::Cpu())
        .ForEach({0}, scaling, seed, [&](const Batch& batch) {
          const std::vector<float> rows = Slice(batch.features, 0, 1, 1).ToVector<float>();
          EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 3U);
          drawn.insert(rows.begin(), rows.end());
        });
  }
  EXPECT_EQ(std::ssize(drawn), data.bags[0].size);
}

SHEAF_ON_BOTH_DEVICES(Mil);

TEST_P(Mil, EachPoolingFindsPlantedInstances) {
  Generator generator(1);
  const PlantedData planted = PlantBags(400, generator);
  for (const char* pool : {"max", "mean", "lse", "attention", "topk"}) {
    Recipe recipe;
    recipe.architecture.pools = {pool};
    const std::vector<Metric> metrics = RunDemo(planted, recipe, device());
    EXPECT_GT(metrics[2].value, 0.85) << pool << ' ' << metrics[2].name;
    EXPECT_GT(metrics[3].value, 0.8) << pool << ' ' << metrics[3].name;
  }
}

TEST_P(Mil, MedianAndTopKPoolTheRightInstances) {
  // Networks from one seed have the same weights, so pools that pick the same rows agree.
  const auto logit = [&](const std::string& pool, const std::vector<float>& instances) {
    Generator generator(1);
    const Network network(1, 1, {.hidden = {1}, .pools = {pool}}, generator);
    network.MoveTo(device());
    return network
        .Heads({Reshape(Vector(instances), {-1, 1})},
               Segments::FromLengths({std::ssize(instances)}))
        .Item<float>();
  };
  EXPECT_NEAR(logit("median", {2, 90, 2}), logit("mean", {2}), 1e-5);
  EXPECT_NEAR(logit("topk", {2, 90}), logit("mean", {2, 90}), 1e-5);
  EXPECT_NEAR(logit("topk", {2, 2, 2, 90, 90, 90}), logit("max", {2, 90}), 1e-5);
}

TEST_P(Mil, FullCentringHidesWhatABagHasInCommon) {
  Generator generator(1);
  const Network network(1, 1, {.centring = 1}, generator);
  network.MoveTo(device());
  network.set_training(false);
  const Segments bags = Segments::FromLengths({2, 2, 2});
  const XTensor features = Reshape(Vector({0, 2, 8, 10, 0, 4}), {-1, 1});
  const auto answers = network.Answer(network.Encode(features, bags), bags).ToVector<float>();
  EXPECT_NEAR(answers[0], answers[1], 1e-6);
  EXPECT_GT(std::abs(answers[0] - answers[2]), 1e-3);
}

TEST_P(Mil, LearnsSeveralClassesAndAmounts) {
  Dataset data = Planted(240);
  for (int64_t b = 0; b < data.size(); ++b) {
    data.bags[b].label = Text(1000 + 10 * (b % 3));
    for (const int64_t row : data.bags[b].rows)
      data.table.data<float>()[row * data.width()] += static_cast<float>(2 * (b % 3));
  }
  for (const Task& task : {Task{{"1000", "1010", "1020"}}, Task{}}) {
    const Estimate estimate =
        Estimates(task, Validate(Problem(data, task), {}, {.folds = 2}, device()))[1];
    EXPECT_GT(estimate.mean, 0.9) << estimate.name;
  }
}

TEST_P(Mil, BalancingGivesEachClassTheSameSay) {
  // Where features tell nothing, the best answer is each class's share of the weight.
  Dataset data = Planted(80);
  data.table *= 0;
  for (int64_t b = 0; b < data.size(); ++b) data.bags[b].label = Text(b % 8 == 0);
  Recipe recipe = Quick(100);
  recipe.learning_rate = 0.01;
  for (const bool balance : {false, true}) {
    recipe.balance = balance;
    EXPECT_NEAR(
        Predict(Train(Problem(data, Binary()), Count(80), recipe, device()), data, {0})[0][1],
        balance ? 0.5 : 0.125, 0.08);
  }
}

TEST_P(Mil, OnlyTheSeedDecidesTheResult) {
  const Dataset data = Planted(30);
  Recipe recipe = Quick(3);
  const auto run = [&](bool trace) {
    return Pooled(Validate(Problem(data, Binary()), recipe, {.folds = 3, .trace = trace}, device()))
        .predictions;
  };
  const std::vector<Prediction> first = run(false);
  const int threads = ThreadCount();
  SetThreadCount(threads + 1);
  EXPECT_EQ(run(true), first);
  SetThreadCount(threads);
  recipe.seed = 1;
  EXPECT_NE(run(false), first);
}

TEST_P(Mil, AHeldOutBagTeachesItsFoldNothing) {
  Dataset data = Planted(30);
  data.schema.columns.roles[kFold] = 0;
  for (int64_t b = 0; b < data.size(); ++b) data.bags[b].fold = Text(b % 3);
  const auto first_bag = [&] {
    const FoldResult fold = Validate(Problem(data, Binary()), Quick(3), {}, device())[0];
    return fold.outcomes.predictions[std::ranges::find(fold.bags, 0) - fold.bags.begin()];
  };
  const Prediction before = first_bag();
  data.bags[3].label = data.bags[6].label;
  data.table.data<float>()[data.bags[3].rows[0] * data.width() + 1] = 1e6;
  EXPECT_THAT(first_bag(), testing::Pointwise(testing::DoubleNear(1e-6), before));
}

TEST_P(Mil, WithoutCentringAnInstancesScoreIsItsLogOddsAsABagOfItsOwn) {
  const Dataset data = Planted(20);
  Dataset alone = data;
  alone.bags.resize(data.instances());
  SetTable(alone, data.table, Count(data.instances()));
  Recipe recipe = Quick(2);
  recipe.architecture = {.hidden = {16, 8}, .pools = PoolNames(), .centring = 0};
  const Model model = Train(Problem(data, Binary()), Count(20), recipe, device());
  const std::vector<Prediction> expected = Predict(model, alone, Count(alone.size()));
  int64_t row = 0;
  const auto check = [&](const std::vector<InstanceScore>& instances) {
    double attention = 0;
    for (const InstanceScore& instance : instances) {
      EXPECT_EQ(instance.table_row, row);
      EXPECT_NEAR(instance.score, std::log(expected[row][1] / expected[row][0]), 1e-4);
      attention += instance.attention.value();
      ++row;
    }
    EXPECT_NEAR(attention, 1, 1e-5);
  };
  Predict(model, data, Count(20), {.batch_rows = 100, .explain = check});
  EXPECT_EQ(row, data.instances());
}

TEST_P(Mil, FilesTrainAsATableDoesAndASavedModelPredictsAlikeOnTheCpu) {
  const TemporaryFolder folder;
  const Dataset table = Planted(24);
  std::string labels;
  for (const Bag& bag : table.bags) {
    SaveNpy(folder / (bag.name + ".npy"), Gather(table.table, FromVector(bag.rows, {bag.size})));
    labels += Text(bag.name, ',', bag.label, '\n');
  }
  ReadOptions options;
  options.bags = folder / "";
  std::ostringstream notes;
  const Dataset files = ReadDataset(folder.Write("labels.csv", labels), options, notes);
  Recipe recipe = Quick(3);
  recipe.limits = {.bags = 3, .sample = 20};
  const Model model = Train(Problem(files, Binary()), Count(24), recipe, device());
  const std::vector<Prediction> predictions = Predict(model, files, Count(24));
  EXPECT_EQ(Predict(Train(Problem(table, Binary()), Count(24), recipe, device()), table, Count(24)),
            predictions);
  SaveModel(folder / "model", model);
  const std::vector<Prediction> loaded = Predict(LoadModel(folder / "model"), table, Count(24));
  for (int bag = 0; bag < 24; ++bag) EXPECT_NEAR(loaded[bag][1], predictions[bag][1], 1e-5);
}

TEST_P(Mil, ResumedTrainingEndsWithTheSameModel) {
  const TemporaryFolder folder;
  const Dataset data = Planted(24);
  const Problem problem(data, Binary());
  Recipe recipe = Quick(4);
  recipe.limits.sample = 10;
  SaveModel(folder / "unbroken", Train(problem, Count(24), recipe, device()));
  Trainer stopped(problem, Count(24), recipe, device());
  stopped.RunEpoch();
  stopped.SaveCheckpoint(folder / "checkpoint", "run");
  Trainer resumed(problem, Count(24), recipe, device());
  EXPECT_THAT(RefusalOf([&] { resumed.Resume(folder / "checkpoint", "other"); }),
              HasSubstr("other data or other flags"));
  resumed.Resume(folder / "checkpoint", "run");
  EXPECT_EQ(resumed.epoch(), 1);
  while (!resumed.done()) resumed.RunEpoch();
  SaveModel(folder / "resumed", resumed.model());
  EXPECT_TRUE(BytesIn(folder / "resumed") == BytesIn(folder / "unbroken"));
}

TEST(ModelFile, IsRefusedWithItsFault) {
  const TemporaryFolder folder;
  const Dataset data = Planted(4);
  SaveModel(folder / "model", Train(Problem(data, Binary()), Count(4), Quick(1), Device::Cpu()));
  const auto with = [&](const std::string& key, const std::string& value) {
    TensorFile file = LoadTensors(folder / "model");
    file.metadata[key] = value;
    SaveTensors(folder / "changed", file.tensors, file.metadata);
    return RefusalOf([&] { LoadModel(folder / "changed"); });
  };
  EXPECT_THAT(with("sheaf-mil.format", "2"), HasSubstr("needs a newer sheaf-mil"));
  EXPECT_THAT(with("task", "{"), HasSubstr("changed: the model is damaged"));
  EXPECT_THAT(
      with("architecture", R"({"hidden":[4000000000],"pools":["max"],"dropout":0,"centring":0})"),
      HasSubstr("does not fit the weights"));
}

TEST_P(Mil, LearnsMusk1ButNotItsShuffledLabels) {
  if (PublicData("clean1.data").empty())
    GTEST_SKIP() << "set SHEAF_MIL_DATA to the public MIL sets";
  std::ostringstream notes;
  const Dataset data = ReadDataset(PublicData("clean1.data"), {}, notes);
  Problem problem(data, Binary());
  EXPECT_GE(Estimates(Binary(), Validate(problem, {}, {.repeats = 5}, device()))[0].mean, 0.86);
  Generator generator(1);
  double accuracy = 0;
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    std::shuffle(problem.targets.begin(), problem.targets.end(), generator);
    accuracy += Estimates(Binary(), Validate(problem, {}, {.folds = 5}, device()))[0].mean / 4;
  }
  EXPECT_NEAR(accuracy, 0.5, 0.1);
}

}  // namespace
}  // namespace mil::test

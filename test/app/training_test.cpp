#include <algorithm>
#include <cmath>
#include <set>

#include "app/reading.h"
#include "mil/demo.h"
#include "sheaf/mil/score/fitter.h"
#include "sheaf/mil/score/tuning.h"
#include "sheaf/mil/score/validation.h"

namespace sheaf::mil::test {
namespace {

using sheaf::test::BytesIn;
using sheaf::test::TemporaryFolder;

Tasks Binary() { return {Task{{"0", "1"}}}; }

Cohort Planted(int64_t bags) {
  Generator generator(1);
  return PlantBags(bags, generator).data;
}

Recipe Quick(int epochs) {
  Recipe recipe;
  recipe.architecture.hidden = {32};
  recipe.epochs = epochs;
  recipe.chosen.epochs = recipe.chosen.learning_rate = true;
  return recipe;
}

std::vector<Trial> Validate(const Problem& problem, const Recipe& recipe,
                            const ValidationOptions& options, Device device) {
  Notices notes;
  return CrossValidate(problem, recipe, options, {device}, notes).trials;
}

/// The mean of a metric in a cross-validation.
double Score(const char* metric, const Problem& problem, const Recipe& recipe,
             const ValidationOptions& options, Device device) {
  Notices notes;
  const std::vector<Estimate> estimates =
      Estimates(problem, Validate(problem, recipe, options, device), {0}, notes);
  return std::ranges::find(estimates, metric, &Estimate::name)->mean;
}

TEST_F(Reading, ScalesAndImputesFromTheTrainingBagsOnly) {
  const Cohort data =
      Read("0,a,1,7,?\n0,a,3,7,4\n0,a,?,7,8\n1,b,4,9,?\n1,c,-8,9,2\n1,d,3e38,7,6\n");
  for (const auto& [extremes, eighth, huge] :
       {std::tuple(Extremes::Clip, -3.0, 3.0),
        {Extremes::Keep, -10, 1e12},
        {Extremes::Compress, -2.5 - std::log(8.5), 2.5 + std::log(1e12)}}) {
    std::vector<float> scaled;
    Inputs inputs(FitScaling(Problem(data, Binary()), Alone(), {0}, extremes), Device::Cpu(), {});
    Batches(data, {}, {}).ForEach({1, 2, 3}, 0, [&](const Batch& batch) {
      scaled = inputs.Whole(batch).ToVector<float>();
    });
    EXPECT_THAT(scaled,
                testing::Pointwise(testing::FloatEq(),
                                   std::vector<double>{2, 0, 0, eighth, 0, -2, huge, 0, 0}));
  }
}

TEST(Batches, KeepToTheirBudgetAndSampleLargeBags) {
  const Cohort data = Planted(50);
  Indices seen;
  Batches(data, {.bags = 4, .rows = 30}, {}).ForEach(Count(50), 0, [&](const Batch& batch) {
    EXPECT_TRUE(batch.bags.size() == 1 || (batch.bags.size() <= 4 && batch.bags.rows() <= 30));
    seen.insert(seen.end(), batch.members.begin(), batch.members.end());
  });
  EXPECT_EQ(seen, Count(50));
  std::set<float> drawn;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Batches(data, {.sample = 3}, {}).ForEach({0}, seed, [&](const Batch& batch) {
      const std::vector<float> rows = Slice(batch.parts[0], 0, 1, 1).ToVector<float>();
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
  for (const char* pool : {"max", "mean", "lse", "attention", "topk", "instance", "transformer"}) {
    Recipe recipe;
    recipe.architecture.pools = {pool};
    recipe.chosen.pools = true;
    const std::vector<Metric> metrics = RunDemo(planted, recipe, device());
    EXPECT_GT(metrics[2].value, 0.85) << pool << ' ' << metrics[2].name;
    EXPECT_GT(metrics.back().value, 0.8) << pool << ' ' << metrics.back().name;
  }
}

TEST_P(Mil, MedianAndTopKPoolTheRightInstances) {
  // Networks from one seed have the same weights, so pools that pick the same rows agree.
  const auto logit = [&](const std::string& pool, const std::vector<float>& instances) {
    Generator generator(1);
    const Network network(1, {Task{}}, {.hidden = {1}, .pools = {pool}}, generator);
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
  const Network network(1, {Task{}}, {.centring = 1}, generator);
  network.MoveTo(device());
  network.set_training(false);
  const Batch batch{{},        {0, 1, 2},
                    {2, 2, 2}, Segments::FromLengths({2, 2, 2}),
                    0,         {Reshape(Vector({0, 2, 8, 10, 0, 4}), {-1, 1})}};
  Inputs inputs({{0}, {1}, Extremes::Keep, {}}, device(), {.centring = 1});
  const auto answers =
      network.Answer(network.Heads(network.Encode(inputs.Whole(batch)), batch.bags))
          .ToVector<float>();
  EXPECT_NEAR(answers[0], answers[1], 1e-6);
  EXPECT_GT(std::abs(answers[0] - answers[2]), 1e-3);
}

TEST_P(Mil, LearnsSeveralClassesAndAmounts) {
  Cohort data = Planted(240);
  for (int64_t b = 0; b < data.size(); ++b) {
    data.bags[b].labels = {Text(1000 + 10 * (b % 3))};
    for (const int64_t row : data.bags[b].rows)
      data.table.data<float>()[row * data.width()] += static_cast<float>(2 * (b % 3));
  }
  EXPECT_GT(Score("balanced_accuracy", Problem(data, {Task{{"1000", "1010", "1020"}}}), {},
                  {.folds = 2}, device()),
            0.9);
  EXPECT_GT(Score("r2", Problem(data, {Task{}}), {}, {.folds = 2}, device()), 0.9);
}

TEST(MilRanks, AnyStretchOfAnEpochHasAboutAsManyRowsOfEach) {
  Cohort data = Planted(200);
  Ranks three;
  three.size = 3;
  Indices sizes, order = Count(data.size());
  for (const Bag& bag : data.bags) sizes.push_back(bag.size);
  Deal(data, three, sizes);
  SortBy(order, [&](int64_t a, int64_t b) { return data.bags[a].owner < data.bags[b].owner; });
  const Indices merged = Batches(data, {}, {.team = &three}).Interleaved(order);
  EXPECT_THAT(merged, testing::UnorderedElementsAreArray(order));
  EXPECT_EQ(OwnOf(data, three, merged), OwnOf(data, three, order));
  Indices rows(3);
  for (const int64_t bag : merged) {
    rows[data.bags[bag].owner] += sizes[bag];
    ASSERT_LE(std::ranges::max(rows) - std::ranges::min(rows), 2 * std::ranges::max(sizes));
  }
}

TEST_P(Mil, LearnsToCountWithASumAndTuningFindsThat) {
  Cohort data = Planted(160);
  for (Bag& bag : data.bags) bag.labels = {Text(bag.size)};
  const Problem problem(data, {Task{}});
  Recipe recipe = Quick(10);
  recipe.learning_rate = 0.01;
  recipe.tunes = true;
  const SeededFold fold{{"", Count(160)}, recipe.seed};
  const Variant& variant =
      *ChooseVariants(problem, {&fold, 1}, recipe, {device()}, [](double) {})[0];
  EXPECT_THAT(variant.pools, ElementsAre("sum"));
  EXPECT_GT(Score("r2", problem, recipe, {.folds = 2}, device()), 0.9);
}

TEST_P(Mil, LearnsSurvivalFromOneBagAtATime) {
  Cohort data = Planted(120);
  Generator generator(2);
  for (int64_t b = 0; b < data.size(); ++b) {
    data.bags[b].labels = {Text(200 - b + static_cast<int>(generator() % 10)), Text(b % 4 != 0)};
    for (const int64_t row : data.bags[b].rows)
      data.table.data<float>()[row * data.width()] += static_cast<float>(b) / 20;
  }
  const Problem problem(data, {Task{.is_survival = true}});
  Recipe recipe = Quick(10);
  recipe.limits.bags = 1;
  EXPECT_GT(Score("c_index", problem, recipe, {.folds = 2}, device()), 0.85);
  const std::vector<Prediction> risks =
      Predict(Train(problem, Count(120), Quick(2), {device()}), data, Count(120), {device()});
  EXPECT_EQ(std::ranges::count_if(risks, [](const Prediction& risk) { return risk[0] > 0; }), 60);
}

TEST_P(Mil, WithThePoolingInstanceAnotherRowNeverMakesABagLessPositive) {
  Generator generator(1);
  Recipe recipe;
  recipe.architecture.pools = {"instance"};
  recipe.chosen.pools = true;
  const Network network(5, Binary(), DefaultVariant(recipe, Binary()).Of(recipe).architecture,
                        generator);
  network.MoveTo(device());
  network.set_training(false);
  const XTensor rows = To(3 * Normal({20, 5}, generator), device());
  std::vector<float> odds;
  for (int64_t size = 1; size <= 20; ++size) {
    const Segments bag = Segments::FromLengths({size});
    const auto logits =
        network.Answer(network.Heads(network.Encode(Slice(rows, 0, size)), bag)).ToVector<float>();
    if (size > 1) {
      EXPECT_GE(logits[1] - logits[0], odds.back() - 1e-5);
    }
    odds.push_back(logits[1] - logits[0]);
  }
  EXPECT_GT(odds.back(), odds.front());
}

TEST_P(Mil, PatienceKeepsTheEpochThatValidatedBest) {
  const Cohort data = Planted(40);
  const Problem problem(data, Binary());
  const Indices all = Count(40), validation(all.begin() + 24, all.end());
  Recipe recipe = Quick(100);
  recipe.learning_rate = 0.02;
  recipe.patience = 3;
  Trainer trainer(problem, Count(24), validation, recipe, {device()});
  std::vector<double> losses;
  while (!trainer.done()) {
    trainer.RunEpoch();
    losses.push_back(trainer.LossOn(validation));
  }
  EXPECT_EQ(trainer.kept_epoch(), std::ranges::min_element(losses) - losses.begin() + 1);
  EXPECT_EQ(trainer.epoch(), trainer.kept_epoch() + 3);
  trainer.Finish();
  EXPECT_EQ(trainer.LossOn(validation), std::ranges::min(losses));
}

TEST_P(Mil, BalancingGivesEachClassTheSameSay) {
  // Where features tell nothing, the best answer is each class's share of the weight.
  Cohort data = Planted(80);
  data.table *= 0;
  for (int64_t b = 0; b < data.size(); ++b) data.bags[b].labels = {Text(b % 8 == 0)};
  Recipe recipe = Quick(100);
  recipe.learning_rate = 0.01;
  for (const bool balance : {false, true}) {
    recipe.balance = balance;
    EXPECT_NEAR(Predict(Train(Problem(data, Binary()), Count(80), recipe, {device()}), data, {0},
                        {device()})[0][1],
                balance ? 0.5 : 0.125, 0.08);
  }
}

TEST_P(Mil, OnlyTheSeedDecidesTheResult) {
  const Cohort data = Planted(30);
  Recipe recipe = Quick(3);
  const auto run = [&](bool trace) {
    return Pooled(
               Validate(Problem(data, Binary()), recipe, {.folds = 3, .traces = trace}, device()))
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
  Cohort data = Planted(30);
  data.schema.columns.roles[kFold] = 0;
  for (int64_t b = 0; b < data.size(); ++b) data.bags[b].fold = Text(b % 3);
  Recipe recipe = Quick(3);
  recipe.patience = 1;
  recipe.tunes = true;
  const auto first_bag = [&] {
    const Trial fold = Validate(Problem(data, Binary()), recipe, {}, device())[0];
    return fold.predictions[std::ranges::find(fold.bags, 0) - fold.bags.begin()];
  };
  const Prediction before = first_bag();
  data.bags[3].labels = data.bags[6].labels;
  data.table.data<float>()[data.bags[3].rows[0] * data.width() + 1] = 1e6;
  EXPECT_THAT(first_bag(), testing::Pointwise(testing::DoubleNear(1e-6), before));
}

TEST_P(Mil, WithoutCentringAnInstancesScoreIsItsLogOddsAsABagOfItsOwn) {
  const Cohort data = Planted(20);
  Cohort alone = data;
  alone.bags.resize(data.instances());
  SetTable(alone, data.table, Count(data.instances()));
  Recipe recipe = Quick(2);
  recipe.architecture = {.hidden = {16, 8}, .pools = PoolNames(), .centring = 0, .members = 2};
  Pipeline model = Train(Problem(data, Binary()), Count(20), recipe, {device()});
  model.calibration = {{0.5}, {0, 1}};
  const std::vector<Prediction> expected = Predict(model, alone, Count(alone.size()), {device()});
  int64_t row = 0;
  const auto check = [&](const Explanation& explanation) {
    double attention = 0;
    for (size_t i = 0; i < explanation.table_rows.size(); ++i, ++row) {
      EXPECT_EQ(explanation.table_rows[i], row);
      EXPECT_NEAR(explanation.scores[0].values[i], std::log(expected[row][1] / expected[row][0]),
                  1e-4);
      attention += explanation.attention.at(i);
    }
    EXPECT_NEAR(attention, 1, 1e-5);
  };
  Predict(model, data, Count(20), {device()}, {.batch_rows = 100, .explain = check});
  EXPECT_EQ(row, data.instances());
}

TEST_P(Mil, FilesTrainAsATableDoesAndASavedModelPredictsAlikeOnTheCpu) {
  const TemporaryFolder folder;
  const Cohort table = Planted(24);
  std::string labels;
  for (const Bag& bag : table.bags) {
    SaveNpy(folder / (bag.name + ".npy"), Gather(table.table, FromVector(bag.rows, {bag.size})));
    labels += Text(bag.name, ',', bag.labels[0], '\n');
  }
  ReadOptions options;
  options.bags = folder / "";
  Notices notes;
  const Cohort files = ReadCohort(folder.Write("labels.csv", labels), options, notes);
  Recipe recipe = Quick(3);
  recipe.limits = {.bags = 3, .sample = 20};
  recipe.architecture.pools = PoolNames();
  recipe.architecture.members = 2;
  const Pipeline model = Train(Problem(files, Binary()), Count(24), recipe, {device()});
  const std::vector<Prediction> predictions = Predict(model, files, Count(24), {device()});
  EXPECT_EQ(Predict(Train(Problem(table, Binary()), Count(24), recipe, {device()}), table,
                    Count(24), {device()}),
            predictions);
  // Room for some of the files in the host's memory, and for some on a GPU.
  options.memory = 20000;
  const Cohort kept = ReadCohort(folder / "labels.csv", options, notes);
  Workplace workplace{device()};
  if (device().is_cuda())
    workplace.cache = std::make_shared<GpuCache>(device(), [] { return 30000; });
  EXPECT_EQ(Predict(Train(Problem(kept, Binary()), Count(24), recipe, workplace), kept, Count(24),
                    workplace),
            predictions);
  std::array<int64_t, 2> bytes = {};
  for (const Bag& bag : kept.bags) {
    const Source& source = bag.sources[0];
    if (source.kept.features.defined()) bytes[0] += source.kept.bytes();
    if (workplace.cache && workplace.cache->Find(source.id).defined())
      bytes[1] += Stored{workplace.cache->Find(source.id)}.bytes();
  }
  EXPECT_LE(bytes[0], 20000);
  EXPECT_LE(bytes[1], 30000);
  EXPECT_GT(bytes[device().is_cuda() ? 1 : 0], 15000);
  SaveModel(folder / "model", model);
  const std::vector<Prediction> loaded = Predict(LoadModel(folder / "model"), table, Count(24), {});
  for (int bag = 0; bag < 24; ++bag) EXPECT_NEAR(loaded[bag][1], predictions[bag][1], 1e-5);
}

TEST_P(Mil, ResumedTrainingEndsWithTheSameModel) {
  const TemporaryFolder folder;
  Cohort data = Planted(24);
  const Problem classes(data, Binary());
  for (int64_t b = 0; b < data.size(); ++b) data.bags[b].labels = {Text(b + 1), Text(b % 4 != 0)};
  const Problem survival(data, {Task{.is_survival = true}});
  Recipe recipe = Quick(3);
  recipe.limits.sample = 10;
  for (const auto& [problem, patience] : {std::pair(&classes, 0), {&classes, 2}, {&survival, 0}}) {
    recipe.patience = patience;
    const auto saved = [&](Fitter& fitter) {
      SaveModel(folder / "model", fitter.Finish());
      return BytesIn(folder / "model");
    };
    Fitter unbroken(*problem, {"", Count(24)}, recipe, {device()});
    std::optional<Fitter> resumed(std::in_place, *problem, Fold{"", Count(24)}, recipe,
                                  Workplace{device()});
    while (!unbroken.done()) {
      resumed->trainer().SaveCheckpoint(folder / "checkpoint", {});
      const Fitter::Record record = resumed->record();
      resumed.emplace(*problem, Fold{"", Count(24)}, recipe, Workplace{device()});
      resumed->Resume(record, LoadTensors(folder / "checkpoint"));
      EXPECT_EQ(resumed->RunEpoch(), unbroken.RunEpoch());
    }
    EXPECT_TRUE(resumed->done());
    EXPECT_TRUE(saved(*resumed) == saved(unbroken));
  }
}

TEST_F(Reading, TheDefaultInputDropoutFollowsTheTrainingBags) {
  const Cohort data = Read("bag,label,x\na,0,1.5\nb,1,2\nb,1,3\nc,0,4\nc,0,5\nd,1,6\n");
  const Problem problem(data, Binary());
  Recipe recipe;
  recipe.epochs = 1;
  const auto share = [&](const Indices& bags) {
    return Train(problem, bags, recipe, {}).architecture.input_dropout;
  };
  EXPECT_NEAR(share({0, 1, 2}), 0.0130824, 1e-7);
  EXPECT_EQ(share({0, 3}), 0);
  recipe.chosen.input_dropout = true;
  EXPECT_EQ(share({0, 3}), 0.1);
}

TEST(ModelFile, IsRefusedWithItsFault) {
  const TemporaryFolder folder;
  const Cohort data = Planted(4);
  SaveModel(folder / "model", Train(Problem(data, Binary()), Count(4), Quick(1), {}));
  const auto with = [&](const std::string& key, const std::string& value) {
    TensorFile file = LoadTensors(folder / "model");
    file.metadata[key] = value;
    SaveTensors(folder / "changed", file.tensors, file.metadata);
    return RefusalOf([&] { LoadModel(folder / "changed"); });
  };
  EXPECT_THAT(with("sheaf-mil.format", "5"), HasSubstr("needs a newer sheaf-mil"));
  EXPECT_THAT(with("tasks", "{"), HasSubstr("changed: the model is damaged"));
  EXPECT_THAT(with("architecture",
                   R"({"hidden":[4000000000],"pools":["max"],"dropout":0,"centring":0,)"
                   R"("input_dropout":0,"members":1,"extremes":"clip","weighs_by_width":false})"),
              HasSubstr("does not fit the weights"));
}

TEST_P(Mil, LearnsMusk1ButNotItsShuffledLabels) {
  if (PublicData("clean1.data").empty())
    GTEST_SKIP() << "set SHEAF_MIL_DATA to the public MIL sets";
  Notices notes;
  const Cohort data = ReadCohort(PublicData("clean1.data"), {}, notes);
  Problem problem(data, Binary());
  EXPECT_GE(Score("accuracy", problem, {}, {.repeats = 2}, device()), 0.86);
  Generator generator(1);
  Recipe uncalibrated;
  uncalibrated.calibrates = false;
  double accuracy = 0;
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    std::shuffle(problem.targets[0].begin(), problem.targets[0].end(), generator);
    accuracy += Score("accuracy", problem, uncalibrated, {.folds = 5}, device()) / 4;
  }
  EXPECT_NEAR(accuracy, 0.5, 0.1);
}

}  // namespace
}  // namespace sheaf::mil::test

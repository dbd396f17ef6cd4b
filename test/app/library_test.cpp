// Sheaf::mil and Sheaf::mil_read, through their public headers.
#include <sheaf/mil_read.h>

#include <cmath>
#include <future>
#include <iomanip>
#include <sstream>

#include "support/testing.h"

namespace sheaf::mil::test {
namespace {

using sheaf::test::BytesIn;
using sheaf::test::TemporaryFolder;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

/// Bags of noise with 3 to 9 rows. In the odd ones, the first row is shifted.
struct Shifted {
  explicit Shifted(int count, uint64_t seed = 1, int64_t width = 5) {
    Generator generator(seed);
    for (int bag = 0; bag < count; ++bag) {
      bags.push_back(Normal({3 + bag % 7, width}, generator));
      if (bag % 2 == 1) Slice(bags.back(), 0, 1) += 3;
      classes.emplace_back(bag % 2 == 1 ? "yes" : "no");
      lengths.push_back(bags.back().dim(0));
    }
  }

  Dataset data(const DatasetOptions& options = {}) const {
    return Dataset(bags, {Label::Classes(classes)}, options);
  }

  std::vector<XTensor> bags;
  std::vector<std::string> classes;
  std::vector<int64_t> lengths;
};

TrainOptions Brief() { return {.hidden = {8, 4}, .epochs = 3}; }

std::vector<double> Numbers(const XTensor& x) {
  return Cast(x, DataType::Float64).ToVector<double>();
}

std::string InputErrorOf(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

SHEAF_ON_BOTH_DEVICES(MilLibrary);

TEST_P(MilLibrary, BagsInMemoryGiveTheModelOfTheirTableOrOfTheirFiles) {
  const TemporaryFolder folder;
  const Shifted made(20);
  std::ostringstream table, labels;
  std::vector<std::string> names;
  for (size_t bag = 0; bag < made.bags.size(); ++bag) {
    const std::string& name = names.emplace_back("s" + std::to_string(bag * 7 % 20));
    SaveNpy(folder / (name + ".npy"), made.bags[bag]);
    labels << name << ',' << made.classes[bag] << '\n';
    for (int64_t row = 0; row < made.lengths[bag]; ++row) {
      table << made.classes[bag] << ',' << name;
      for (const float value : Slice(made.bags[bag], row, row + 1).ToVector<float>())
        table << ',' << std::setprecision(9) << value;
      table << '\n';
    }
  }
  const auto answers = [&](const Dataset& data) {
    return Numbers(Train(data, Brief(), {device()}).Predict(made.data()).values);
  };
  EXPECT_EQ(answers(made.data()), answers(Open(folder.Write("table.csv", table.str()))));
  EXPECT_EQ(answers(made.data({.names = names})),
            answers(Open(folder.Write("labels.csv", labels.str()), {.bags = folder / ""})));
}

TEST_P(MilLibrary, ASavedModelAnswersAlikeOnSeveralThreadsAndForAnyKindOfBags) {
  const TemporaryFolder folder;
  const Shifted made(20), fresh(9, 2);
  const Model trained = Train(made.data(), Brief(), {device()});
  trained.Save(folder / "model");
  const Model model = Model::Load(folder / "model", device());
  const XTensor rows = To(Concatenate(fresh.bags), device());
  const Segments bags = Segments::FromLengths(fresh.lengths);
  const XTensor wanted = trained.Predict(rows, bags);
  EXPECT_EQ(wanted.shape(), (Shape{9, 2}));
  EXPECT_EQ(wanted.device(), device());
  std::vector<std::future<XTensor>> answers(4);
  for (auto& answer : answers)
    answer = std::async(std::launch::async, [&] { return model.Predict(rows, bags); });
  for (auto& answer : answers) EXPECT_EQ(answer.get().ToVector<float>(), wanted.ToVector<float>());

  // The second bag backwards, none, and the first.
  const Segments lists = Segments::FromLists({{6, 5, 4, 3}, {}, {0, 1, 2}}, rows.dim(0));
  const std::vector<double> all = Numbers(wanted);
  EXPECT_THAT(Numbers(model.To(Device::Cpu()).Predict(To(rows, Device::Cpu()), lists)),
              Pointwise(testing::NanSensitiveDoubleNear(1e-5),
                        std::vector<double>{all[2], all[3], NAN, NAN, all[0], all[1]}));
}

TEST_P(MilLibrary, ABagInPiecesGetsTheAnswerOfTheWholeBag) {
  const Shifted made(8);
  Generator generator(3);
  const Dataset bags({Normal({301, 5}, generator), Normal({4, 5}, generator)});
  for (const char* pool :
       {"attention", "instance", "lse", "max", "mean", "median", "sum", "topk", "transformer"}) {
    TrainOptions options = Brief();
    options.pool = {pool};
    options.centring = 0.4;
    options.ensemble = 2;
    options.calibration = false;
    const Model model = Train(made.data(), options, {device()});
    const Predictions whole = model.Predict(bags, {.instances = true}),
                      cut = model.Predict(bags, {.instances = true, .batch_rows = 100});
    EXPECT_THAT(Numbers(Log(cut.values)), Pointwise(DoubleNear(1e-4), Numbers(Log(whole.values))))
        << pool;
    EXPECT_THAT(Numbers(cut.instance_scores[0]),
                Pointwise(DoubleNear(1e-5), Numbers(whole.instance_scores[0])))
        << pool;
    ASSERT_EQ(cut.attention.size(), pool == std::string("attention") ? 2U : 0U);
    if (cut.attention.empty()) continue;
    EXPECT_THAT(Numbers(cut.attention[0]),
                Pointwise(DoubleNear(1e-6), Numbers(whole.attention[0])));
  }
}

TEST(MilJobs, TheMemoryOfAPredictionDoesNotGrowWithTheBag) {
  const Model model = Train(Shifted(8).data(), {.epochs = 1, .calibration = false});
  Generator generator(1);
  const auto peak = [&](int64_t rows) {
    const Dataset bag({Normal({rows, 5}, generator)});
    ResetPeakMemory(Device::Cpu());
    const int64_t before = MemoryUsageOf(Device::Cpu()).in_use;
    model.Predict(bag, {.batch_rows = 1000});
    return MemoryUsageOf(Device::Cpu()).peak - before;
  };
  EXPECT_LT(peak(20'000), peak(2'000) * 11 / 10);
}

TEST_P(MilLibrary, CrossValidationScoresEachBagOnceAndKeepsGroupsWhole) {
  const TemporaryFolder folder;
  Shifted made(41);
  made.bags[0] = Zeros({0, 5});
  std::vector<std::string> groups(41);
  for (int bag = 0; bag < 41; ++bag) groups[bag] = std::to_string((bag + 1) / 2);
  const CrossValidation result =
      CrossValidate(made.data({.groups = groups}), {.hidden = {16}, .calibration = false},
                    {.folds = 4, .bootstrap = 50}, {device()});
  EXPECT_EQ(result.names().size(), 41U);
  EXPECT_EQ(result.notices().at(0).kind, "empty_bags");
  std::vector<std::string> fold_of(41);
  double right = 0;
  for (const FoldResult& fold : result.folds()) {
    const std::vector<int64_t> said = ArgMax(fold.predictions, 1).ToVector<int64_t>();
    for (size_t i = 0; i < fold.bags.size(); ++i) {
      fold_of[fold.bags[i]] += fold.name;
      right += result.tasks()[0].classes[said[i]] == made.classes[fold.bags[i]] ? 1 : 0;
    }
  }
  EXPECT_EQ(fold_of[0], "");
  for (int bag = 1; bag < 41; bag += 2) {
    EXPECT_EQ(fold_of[bag].size(), 1U);
    EXPECT_EQ(fold_of[bag], fold_of[bag + 1]);
  }
  EXPECT_DOUBLE_EQ(result.score("accuracy").mean, right / 40);
  EXPECT_GT(result.score("auc").mean, 0.9);
  EXPECT_THAT(InputErrorOf([&] { result.score("r2"); }), HasSubstr("not among accuracy"));
  result.SaveReport(folder / "report.html");
  EXPECT_THAT(BytesIn(folder / "report.html"), HasSubstr("Top instances"));
}

TEST(MilJobs, FieldsAreScreenedEncodedAndFoundByName) {
  const Shifted made(30);
  const XTensor rows = Concatenate(made.bags);
  const Segments bags = Segments::FromLengths(made.lengths);
  const auto column = [&](int64_t c) { return Squeeze(Slice(rows, c, c + 1, 1), 1); };
  const Field x{"x", column(0)}, site{"site", Greater(column(1), 0), {"lung", "skin"}},
      copy{"copy", Expand(Mod(Range(30), 2), bags)};
  std::vector<std::string> kinds;
  const Model model =
      Train(Dataset({x, copy, site}, bags, {Label::Classes(made.classes)}), Brief(),
            {.on_notice = [&](const Notice& notice) { kinds.push_back(notice.kind); }});
  EXPECT_THAT(model.features(), ElementsAre("x", "site"));
  EXPECT_THAT(kinds, ElementsAre("outcomes", "categories", "positive_class"));
  const Field turned{"site", Less(column(1), 0), {"Skin", "Lung"}};
  EXPECT_EQ(Numbers(model.Predict(Dataset({turned, x}, bags)).values),
            Numbers(model.Predict(Dataset({x, copy, site}, bags)).values));
  EXPECT_THAT(InputErrorOf([&] {
                model.Predict(Dataset({x, copy}, bags));
              }),
              HasSubstr("needs the feature \"site\""));
  EXPECT_THAT(InputErrorOf([&] {
                model.Evaluate(Dataset({x, site}, bags, {Label::Classes(made.classes)}));
              }),
              HasSubstr("or pass allow_training_bags"));
}

TEST(MilJobs, AJobShowsItsProgressAndCanBeCancelled) {
  const Dataset data = Shifted(20).data();
  std::vector<double> shares;
  Train(data, Brief(),
        {.on_progress = [&](std::string_view, double share) { shares.push_back(share); }});
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_EQ(shares.front(), 0);
  EXPECT_NEAR(shares.back(), 1, 1e-9);

  const int threads = ThreadCount();
  const std::stop_source stop;
  double last = 0;
  const auto watch = [&](std::string_view, double share) {
    last = share;
    if (share > 0.2) stop.request_stop();
    EXPECT_EQ(ThreadCount(), threads);
  };
  EXPECT_THROW(CrossValidate(data, Brief(), {}, {.on_progress = watch, .stop = stop.get_token()}),
               Cancelled);
  EXPECT_LT(last, 0.5);
}

TEST(MilJobs, BadInputIsRefusedWithItsCause) {
  const Shifted made(6);
  const XTensor six = Cast(Range(6), DataType::Float32);
  const auto train = [&](std::vector<Label> labels, const TrainOptions& options = Brief()) {
    return InputErrorOf([&] { Train(Dataset(made.bags, std::move(labels)), options); });
  };
  EXPECT_THAT(train({}), HasSubstr("the Dataset has none"));
  EXPECT_THAT(train({Label::Classes(Range(5))}), HasSubstr("6 bags, but 5 labels"));
  EXPECT_THAT(train({Label::Classes(six * 0)}), HasSubstr("every bag has the label \"0\""));
  EXPECT_THAT(train({Label::Regression(six / six)}), HasSubstr("of bag \"0\" is missing"));
  EXPECT_THAT(train({Label::Survival(six, six)}), HasSubstr("the event is \"2\""));
  EXPECT_THAT(train({Label::Survival(six - 1, six * 0 + 1)}), HasSubstr("the time \"-1\""));
  const Label label = Label::Regression(six);
  EXPECT_THAT(train({label}, {.pool = {"best"}}), HasSubstr("pool: \"best\" is not among"));
  EXPECT_THAT(train({label}, {.hidden = {4}, .dropout = 0.1}), HasSubstr("hidden gives only one"));
  EXPECT_THAT(train({label}, {.learning_rate = NAN}), HasSubstr("learning_rate: nan is not"));
  EXPECT_THAT(train({label}, {.balance = true}), HasSubstr("balance needs classes"));
  EXPECT_THAT(InputErrorOf([&] {
                Dataset({Ones({2, 3}), Ones({2, 4})});
              }),
              HasSubstr("bag 1 has 4 features"));
  EXPECT_THAT(InputErrorOf([&] {
                Dataset({{"x", six, {"a"}}}, Segments::FromLengths({6}));
              }),
              HasSubstr("no position among its 1 texts"));
  EXPECT_THAT(InputErrorOf([&] { Open("a.csv", {.time_column = "t"}); }),
              HasSubstr("requires event_column"));
  const Model model = Train(made.data(), Brief());
  const Segments one = Segments::FromLengths({1});
  EXPECT_THAT(InputErrorOf([&] {
                (void)model.Predict(Ones({1, 4}), one);
              }),
              HasSubstr("4 features, but the model takes 5"));
  EXPECT_THAT(InputErrorOf([&] {
                (void)model.Predict(Ones({1, 5}) / 0, one);
              }),
              HasSubstr("infinite"));
}

}  // namespace
}  // namespace sheaf::mil::test

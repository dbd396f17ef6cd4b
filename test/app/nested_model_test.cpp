// Learning from documents and explaining them, through the public headers.
#include <sheaf/mil.h>

#include <cmath>
#include <numeric>

#include "support/testing.h"

namespace sheaf::mil::test {
namespace {

/// The odd samples have one event of the kind `fever` with a high value. Others have high values
/// too, but of other kinds.
struct Fevers {
  Fevers(int count, uint64_t seed) {
    Generator generator(seed);
    for (int s = 0; s < count; ++s) {
      const Slot sample = documents.Add();
      const Reals noise = sheaf::test::ValuesOf(Normal({12}, generator));
      const uint64_t events = 4 + generator() % 7, cause = generator() % events;
      sample["age"] = 50 + 10 * noise[11];
      for (uint64_t e = 0; e < events; ++e) {
        const Slot event = sample["events"].Add();
        const std::array kinds = {"fever", "cough", "fall"};
        event["kind"] = kinds[e != cause ? generator() % 3 : s % 2 == 1 ? 0 : 1];
        event["value"] = noise[e] + (e == cause ? 7 : 0);
      }
      classes.emplace_back(s % 2 == 1 ? "yes" : "no");
      causes.push_back("events[" + std::to_string(cause) + "].");
      amounts.push_back(1000 + 100 * (s % 2) + 20 * noise[11]);
      times.push_back(std::exp(noise[10] / 2 - 2 * (s % 2)));
    }
  }

  using Reals = std::vector<double>;
  Documents documents;
  std::vector<std::string> classes, causes;
  Reals amounts, times;
};

TrainOptions Small(const std::string& parts = "") {
  return {.hidden = {16}, .epochs = 6, .parts = parts};
}

double ScoreIn(const std::vector<Estimate>& scores, std::string_view name) {
  return std::ranges::find(scores, name, &Estimate::name)->mean;
}

SHEAF_ON_BOTH_DEVICES(NestedModel);

TEST_P(NestedModel, EachPartFindsThePlantedCauseAndSurvivesItsFile) {
  const Fevers training(240, 1), fresh(100, 2);
  const Dataset unseen(fresh.documents, {Label::Classes(fresh.classes)});
  for (const char* parts : {"both", "network", "ridge"}) {
    SCOPED_TRACE(parts);
    const Model model = Train(Dataset(training.documents, {Label::Classes(training.classes)}),
                              {.calibration = false, .parts = parts}, {.device = device()});
    EXPECT_GT(ScoreIn(model.Evaluate(unseen, {.bootstrap = 0}), "auc"), 0.97);
    EXPECT_THAT(model.important_fields()[0].field, testing::StartsWith("events["));
    const Predictions said = model.Predict(unseen, {.reasons = 2});
    int found = 0;
    for (int s = 1; s < 100; s += 2) {
      ASSERT_EQ(said.reasons[s].size(), 2);
      const Reason& top = said.reasons[s][0];
      found += top.path.starts_with(fresh.causes[s]) && top.effect > 0 ? 1 : 0;
    }
    EXPECT_GE(found, 45);

    const sheaf::test::TemporaryFolder folder;
    model.Save(folder / "model");
    const Model loaded = Model::Load(folder / "model", device());
    const Predictions again = loaded.Predict(unseen, {.reasons = 2});
    EXPECT_THAT(again.values, sheaf::test::Holds(sheaf::test::ValuesOf(said.values)));
    EXPECT_EQ(again.reasons[1][0].effect, said.reasons[1][0].effect);
    EXPECT_EQ(loaded.important_fields()[0].share, model.important_fields()[0].share);
    EXPECT_THAT(model.To(Device::Cpu()).Predict(unseen).values,
                sheaf::test::Holds(sheaf::test::ValuesOf(said.values), 1e-3));
  }
}

TEST_P(NestedModel, LearnsSeveralLabelsAndSurvival) {
  const Fevers fevers(150, 3);
  Label sick = Label::Classes(fevers.classes), cost = Label::Regression(FromVector(fevers.amounts));
  sick.name = "sick";
  cost.name = "cost";
  const RunOptions run{.device = device()};
  const CrossValidation both = CrossValidate(Dataset(fevers.documents, {sick, cost}), Small(),
                                             {.folds = 2, .bootstrap = 100}, run);
  EXPECT_GT(both.score("auc", "sick").mean, 0.95);
  EXPECT_GT(both.score("r2", "cost").mean, 0.75);
  const std::vector<Reason> reasons = both.Reasons(1)[1];
  ASSERT_EQ(reasons.size(), 2);
  EXPECT_EQ(reasons[1].task, "cost");
  // The age tells an eighth of the cost's variance, and the events tell the rest.
  const auto of_age = std::ranges::find(both.fields_alone(), "r2", &Comparison::name);
  EXPECT_NEAR(of_age->score, 0.12, 0.12);
  EXPECT_NEAR(of_age->score + of_age->gain, both.score("r2").mean, 1e-12);
  EXPECT_GT(of_age->low, 0.4);

  const CrossValidation survival = CrossValidate(
      Dataset(fevers.documents, {Label::Survival(FromVector(fevers.times), Ones({150}))}), Small(),
      {.folds = 2, .bootstrap = 0}, run);
  EXPECT_GT(survival.score("c_index").mean, 0.68);
  EXPECT_GT(survival.baseline()[0].score, 0.68);
}

TEST_P(NestedModel, ABagsFieldsAndItsInstancesAddUp) {
  Generator generator(4);
  Documents fields;
  std::vector<XTensor> bags;
  std::vector<double> targets;
  DatasetOptions as_files;
  for (int bag = 0; bag < 120; ++bag) {
    const auto age = Normal({}, generator).Item<float>(),
               shift = Normal({}, generator).Item<float>();
    fields.Add()["age"] = 50 + 10 * age;
    bags.push_back(Normal({8, 3}, generator) + shift);
    targets.push_back(age + shift);
    as_files.names.push_back(std::to_string(bag));
  }
  const CrossValidation found =
      CrossValidate(Dataset(bags, fields, {Label::Regression(FromVector(targets))}, as_files),
                    Small(), {.folds = 3, .bootstrap = 100}, {.device = device()});
  EXPECT_GT(found.score("r2").mean, 0.9);
  EXPECT_NEAR(found.fields_alone()[0].gain, 0.5, 0.2);
  ASSERT_EQ(found.important_fields().size(), 2);
  EXPECT_NEAR(found.important_fields()[0].share, 0.5, 0.1);
  // The two effects are all that sets an answer apart from the mean.
  const FoldResult fold = found.folds()[0];
  const std::vector<std::vector<Reason>> reasons = found.Reasons(5);
  const auto rest = [&](int i) {
    const std::vector<Reason>& own = reasons[fold.bags[i]];
    return sheaf::test::ValuesOf(fold.predictions)[i] - own.at(0).effect - own.at(1).effect;
  };
  EXPECT_NEAR(rest(0), rest(1), 1e-5);
}

TEST(NestedOptions, RefusesWhatIsForAMatrix) {
  const Fevers fevers(20, 5);
  const Dataset data(fevers.documents, {Label::Classes(fevers.classes)});
  EXPECT_REFUSED(Train(data, {.pool = {"max"}}), "pool is for a matrix of instances");
  EXPECT_REFUSED(Train(data, {.patience = 2, .parts = "ridge"}), "patience is for a network");
  EXPECT_REFUSED(Train(data, {.parts = "forest"}), "forest");
  EXPECT_REFUSED(Train(data, Small("ridge")).Predict(data, {.instances = true}),
                 "no instances to score");
}

}  // namespace
}  // namespace sheaf::mil::test

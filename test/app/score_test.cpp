#include <algorithm>
#include <cmath>

#include "app/reading.h"
#include "mil/csv.h"
#include "sheaf/mil/report/chart.h"
#include "sheaf/mil/score/folds.h"

namespace sheaf::mil::test {
namespace {

using testing::DoubleEq;

std::vector<double> Values(const Task& task, const Outcomes& outcomes) {
  std::vector<double> values;
  for (const Metric& metric : Scorer(task, outcomes).Measure()) values.push_back(metric.value);
  return values;
}

TEST(Metrics, MatchWorkedValues) {
  const Task two{{"no", "yes"}};
  // Of the six pairs of a positive and a negative, four are in order and one is a tie.
  EXPECT_THAT(Values(two, {{{.1, .9}, {.3, .7}, {.8, .2}, {.3, .7}, {.9, .1}}, {1, 1, 1, 0, 0}}),
              ElementsAre(DoubleEq(0.6), DoubleEq(7.0 / 12), DoubleEq(0.75),
                          DoubleEq((1 + 2.0 / 3 + 0.75) / 3), DoubleEq(2.0 / 3), 0.5));
  EXPECT_THAT(Values(two, {{{.1, .9}}, {1}}),
              ElementsAre(1, 1, testing::IsNan(), 1, 1, testing::IsNan()));
  const Outcomes three{{{.6, .3, .1}, {.5, .4, .1}, {.2, .5, .3}, {.1, .1, .8}}, {0, 1, 0, 2}};
  EXPECT_THAT(Values({{"a", "b", "c"}}, three),
              ElementsAre(0.5, DoubleEq(0.5), DoubleEq((0.75 + 2.0 / 3 + 1) / 3),
                          DoubleEq((5.0 / 6 + 0.5 + 1) / 3), DoubleEq(0.5),
                          DoubleEq((0.5 + 2.0 / 3 + 1) / 3)));
  EXPECT_THAT(Confusion(3, three)[1], ElementsAre(1, 0, 0));
  EXPECT_THAT(Values({}, {{{1}, {2}, {6}}, {1, 3, 5}}),
              ElementsAre(DoubleEq(std::sqrt(2.0 / 3)), DoubleEq(0.75)));
  EXPECT_DOUBLE_EQ(Deviation({1, NAN, 3}), std::sqrt(2.0));
}

TEST(Metrics, ConcordanceCountsThePairsThatCompare) {
  sheaf::Generator generator(1);
  Outcomes outcomes;
  std::vector<double> weights;
  for (int bag = 0; bag < 60; ++bag) {
    outcomes.predictions.push_back({static_cast<double>(generator() % 9)});
    outcomes.targets.push_back(static_cast<double>(generator() % 12));
    outcomes.events.push_back(generator() % 3 != 0);
    weights.push_back(static_cast<double>(generator() % 3));
  }
  const auto& [risks, times, events, thresholds] = outcomes;
  double right = 0, pairs = 0;
  for (int i = 0; i < 60; ++i) {
    for (int j = 0; j < 60; ++j) {
      if (!events[i] || times[j] < times[i] || (times[j] == times[i] && events[j])) continue;
      pairs += weights[i] * weights[j];
      right += weights[i] * weights[j] * (risks[i] > risks[j] ? 1 : risks[i] == risks[j] ? 0.5 : 0);
    }
  }
  EXPECT_DOUBLE_EQ(Scorer({.is_survival = true}, outcomes).Measure(weights)[0].value,
                   right / pairs);
}

TEST_F(Reading, TheBootstrapDrawsGroups) {
  // 100 patients have four bags each, and all of half of them are called right.
  std::string text = "bag,label,patient,x\n";
  for (int bag = 0; bag < 400; ++bag)
    text += Text(bag, ',', bag / 4 % 2, ',', bag / 4, ',', bag, ".5\n");
  options.finds_groups = false;
  const Trial trial{0, Count(400), std::vector<Prediction>(400, {0.2, 0.8})};
  for (const int units : {400, 100}) {
    options.columns[kGroup] = units == 100 ? "patient" : "";
    const Cohort data = Read(text);
    const Estimate accuracy =
        Estimates(Problem(data, {Task{{"0", "1"}}}), {&trial, 1}, {}, notices)[0];
    EXPECT_EQ(accuracy.mean, 0.5);
    EXPECT_NEAR(accuracy.low, 0.5 - 0.98 / std::sqrt(units), 0.012);
    EXPECT_NEAR(accuracy.high, 0.5 + 0.98 / std::sqrt(units), 0.012);
  }
}

class Folding : public Reading {
 protected:
  /// 30 bags, of which the first ten are positive; each three in a row are one patient's.
  Indices FoldsOf(int64_t count) {
    std::string text = "bag,label,patient,site,x\n";
    for (int bag = 0; bag < 30; ++bag)
      text += Text(bag, ',', bag < 10, ',', bag / 3, ',', 10 - bag % 2, ",1\n");
    options.finds_groups = false;
    const Cohort data = Read(text);
    sheaf::Generator generator(1);
    const std::vector<Fold> folds = MakeFolds(Problem(data, {Task{{"0", "1"}}}), count, generator);
    Indices of_bag(30, -1);
    for (int64_t f = 0; f < std::ssize(folds); ++f) {
      EXPECT_EQ(folds[f].training.size() + folds[f].scored.size(), 30U);
      for (const int64_t bag : folds[f].scored) of_bag[bag] = f;
    }
    return of_bag;
  }
};

TEST_F(Folding, SpreadsEachClassEvenly) {
  const Indices folds = FoldsOf(5);
  for (int fold = 0; fold < 5; ++fold) {
    EXPECT_EQ(std::count(folds.begin(), folds.begin() + 10, fold), 2);
    EXPECT_EQ(std::count(folds.begin() + 10, folds.end(), fold), 4);
  }
}

TEST_F(Folding, KeepsAGroupInOneFold) {
  options.columns[kGroup] = "patient";
  const Indices folds = FoldsOf(4);
  for (int bag = 0; bag < 30; ++bag) EXPECT_EQ(folds[bag], folds[bag - bag % 3]);
  EXPECT_THAT((Indices{folds[0], folds[3], folds[6], folds[9]}),
              testing::UnorderedElementsAre(0, 1, 2, 3));
  EXPECT_THAT(RefusalOf([&] { FoldsOf(11); }), HasSubstr("11 folds are more than the 10 groups"));
}

TEST_F(Folding, ValidatesOnWholeGroupsOfTheTrainingBags) {
  options.columns[kGroup] = "patient";
  std::string text = "bag,label,patient,x\n";
  for (int bag = 0; bag < 40; ++bag) text += Text(bag, ',', bag / 2 % 2, ',', bag / 2, ",1\n");
  const Cohort data = Read(text);
  Fold fold{"", Count(30)};
  DrawValidation(Problem(data, {Task{{"0", "1"}}}), 1, fold);
  EXPECT_EQ(fold.training.size() + fold.validation.size(), 30U);
  EXPECT_THAT(fold.validation, testing::SizeIs(6));
  for (const int64_t bag : fold.validation) {
    EXPECT_LT(bag, 30);
    EXPECT_THAT(fold.validation, testing::Contains(bag ^ 1));
  }
}

TEST_F(Folding, TakesFixedFolds) {
  options.columns[kFold] = "site";
  const Indices folds = FoldsOf(5);
  for (int bag = 0; bag < 30; ++bag) EXPECT_EQ(folds[bag], 1 - bag % 2);
  options.columns[kFold] = options.columns[kLabel] = "label";
  EXPECT_THAT(RefusalOf([&] { FoldsOf(5); }), HasSubstr("class \"0\" lies in one fold"));
}

TEST(Names, StayTextInSpreadsheetsAndPages) {
  EXPECT_EQ(CsvText("=1+1"), "'=1+1");
  EXPECT_EQ(CsvText(" @x,\"y\""), "\"' @x,\"\"y\"\"\"");
  EXPECT_EQ(CsvText("-inf"), "'-inf");
  EXPECT_EQ(CsvText("-1"), "-1");
  EXPECT_EQ(CsvText("a-é"), "a-é");
  EXPECT_EQ(CsvText("a\033[2J"), "a\\u001b[2J");
  EXPECT_EQ(EscapeControls("é\u009b\x7f\xff\xc0\x80\xed\xa0\x80\xe2\x82"),
            R"(é\u009b\u007f\xff\xc0\x80\xed\xa0\x80\xe2\x82)");
  EXPECT_EQ(Quoted(std::string(59, 'a') + "éé"), '"' + std::string(59, 'a') + "é...\"");
  EXPECT_EQ(Html("<b>&'é"), "&#60;b&#62;&#38;&#39;é");
}

}  // namespace
}  // namespace sheaf::mil::test

#include <cmath>

#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;
using testing::FloatEq;

TEST(WorkingWithBags, ABatchOfBagsIsDrawnFromATable) {
  const XTensor doses = FromVector<float>({1, 2, 3, 4}, {4});
  const auto [patients, visits] = GroupBy(FromVector<int64_t>({70, 5'000'000'000, 70, -1}, {4}));
  EXPECT_THAT(patients.ToVector<int64_t>(), ElementsAre(-1, 70, 5'000'000'000));
  const auto [rows, batch] = SelectBags(visits, FromVector<int64_t>({1, 0}, {2}));
  EXPECT_THAT(Gather(doses, rows).ToVector<float>(), ElementsAre(1, 3, 4));
  EXPECT_THAT(Lengths(batch).ToVector<int64_t>(), ElementsAre(2, 1));
}

TEST(WorkingWithBags, MissingValuesAndMaskedRowsAreLeftOut) {
  const XTensor x = FromVector<float>({1, NAN, 5, 100}, {4});
  const XTensor is_good = FromVector<bool>({true, true, true, false}, {4});
  EXPECT_EQ(ReduceMedian(x, {.skip_nan = true}).Item<float>(), 5);
  EXPECT_EQ(ReduceMedian(x, {.mask = is_good, .skip_nan = true}).Item<float>(), 3);
}

TEST(WorkingWithBags, TheTopRowsOfAShortBagAreFilledOut) {
  const XTensor scores = FromVector<float>({0.1F, 0.9F, 0.5F}, {3});
  const XTensor rows = FromVector<float>({10, 20, 30}, {3, 1});
  const XTensor best = TopK(scores, 2, Segments::FromLengths({2, 1})).indices;
  EXPECT_THAT(Gather(rows, best, {.fill = 0}).ToVector<float>(), ElementsAre(20, 10, 30, 0));
}

TEST(WorkingWithBags, AReversedScanGivesTheRiskSetsOfACoxLoss) {
  // In the order of their times, so that each is at risk with those after it.
  const XTensor log_risks = FromVector<float>({1000, 1000, 0}, {3});
  EXPECT_THAT(CumulativeLogSumExp(log_risks, {.reverse = true}).ToVector<float>(),
              ElementsAre(FloatEq(1000 + std::log(2.0F)), 1000, 0));
}

TEST(WorkingWithBags, ARowAttendsToItsOwnBag) {
  const XTensor alike = Ones({3, 4});
  const XTensor values = FromVector<float>({2, 4, 9}, {3, 1});
  const Segments bags = Segments::FromLengths({2, 1});
  EXPECT_THAT(Attention(alike, alike, values, bags).ToVector<float>(),
              ElementsAre(FloatEq(3), FloatEq(3), FloatEq(9)));
  EXPECT_THAT(Attention(alike, alike, values, bags, {.causal = true}).ToVector<float>(),
              ElementsAre(FloatEq(2), FloatEq(3), FloatEq(9)));
}

}  // namespace

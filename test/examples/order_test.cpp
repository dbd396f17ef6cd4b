#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;

TEST(Order, TheModeComesWithItsIndexAndCount) {
  const auto [value, index, count] = ReduceMode(FromVector<int32_t>({1, 2, 3, 3, 2}, {5}));
  EXPECT_EQ(value.Item<int32_t>(), 2);
  EXPECT_EQ(index.Item<int64_t>(), 1);
  EXPECT_EQ(count.Item<int64_t>(), 2);
}

TEST(Order, AListOfQuantilesAddsALeadingDimension) {
  const XTensor x = FromVector<float>({1, 10, 2, 30, 9, 20}, {3, 2});
  EXPECT_THAT(ReduceMedian(x, 0).ToVector<float>(), ElementsAre(2, 20));
  const XTensor range = ReduceQuantile(x, {0, 1}, 0);
  EXPECT_EQ(range.shape(), Shape({2, 2}));
  EXPECT_THAT(range.ToVector<float>(), ElementsAre(1, 10, 9, 30));
}

TEST(Order, EachColumnHasAWeightedMedian) {
  const XTensor targets = FromVector<float>({1, 30, 2, 20, 3, 10}, {3, 2});
  const XTensor weights = FromVector<float>({1, 1, 5}, {3});
  EXPECT_THAT(ReduceMedian(targets, 0, {.weights = weights}).ToVector<float>(), ElementsAre(3, 10));
}

TEST(Order, TopKPadsAShortBag) {
  const XTensor x = FromVector<float>({5, 9, 7, 4}, {4});
  const auto [values, rows] = TopK(x, 2, Segments::FromLengths({3, 1}), {.empty = 0});
  EXPECT_THAT(values.ToVector<float>(), ElementsAre(9, 7, 4, 0));
  EXPECT_THAT(rows.ToVector<int64_t>(), ElementsAre(1, 2, 3, -1));
}

TEST(Order, SortIsStableAndStaysWithinBags) {
  const XTensor x = FromVector<float>({2, 1, 2, 0, -1}, {5});
  const auto [values, rows] = Sort(x, Segments::FromLengths({3, 2}));
  EXPECT_THAT(values.ToVector<float>(), ElementsAre(1, 2, 2, -1, 0));
  EXPECT_THAT(rows.ToVector<int64_t>(), ElementsAre(1, 0, 2, 4, 3));
}

TEST(Order, KeySplitGroupsRowsByUnsortedIds) {
  const XTensor x = FromVector<float>({10, 1, 30, 2}, {4});
  const Segments bags = KeySplit(FromVector<int64_t>({1, 0, 1, 0}, {4}), 2);
  EXPECT_THAT(ReduceSegmented(x, bags, Reduction::Median).ToVector<float>(), ElementsAre(1.5, 20));
}

TEST(Order, MembersRouteRowsToABranchForEachKey) {
  const XTensor x = FromVector<float>({1, 1, 1}, {3}).set_requires_grad(true);
  const Segments routes = KeySplit(FromVector<int32_t>({1, 0, 1}, {3}), 2);
  Backward(ReduceSum(Gather(x, routes.members(0)) * 2) +
           ReduceSum(Gather(x, routes.members(1)) * 3));
  EXPECT_THAT(x.grad().ToVector<float>(), ElementsAre(3, 2, 3));
}

}  // namespace

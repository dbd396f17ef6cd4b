#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;

TEST(Reductions, GoOverEverythingOrOverDimensions) {
  const XTensor x = FromVector<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(ReduceSum(x).Item<float>(), 21);
  EXPECT_THAT(ReduceSum(x, 0).ToVector<float>(), ElementsAre(5, 7, 9));
  EXPECT_THAT(ReduceMean(x, -1).ToVector<float>(), ElementsAre(2, 5));
  EXPECT_EQ(ReduceMax(x, Dims{0, 1}, {.keep_dim = true}).shape(), Shape({1, 1}));
}

TEST(Reductions, GoOverBagsOfRows) {
  const XTensor x = FromVector<float>({1, 8, 5, 2, 5, 7}, {3, 2});
  const Segments bags = Segments::FromLengths({2, 1});
  EXPECT_THAT(ReduceMax(x, bags).ToVector<float>(), ElementsAre(5, 8, 5, 7));
  EXPECT_THAT(ArgMax(x, bags).ToVector<int64_t>(), ElementsAre(1, 0, 2, 2));
}

TEST(Reductions, EmptyBagsTakeTheGivenValue) {
  XTensor x = FromVector<float>({1, 8, 5, 2, 5, 7, -3, -4}, {4, 2}, Device::Cpu());
  x.set_requires_grad(true);
  const Segments bags = Segments::FromLengths({3, 0, 1});
  const XTensor pooled = ReduceMax(x, bags, {.empty = 0});
  EXPECT_THAT(pooled.ToVector<float>(), ElementsAre(5, 8, 0, 0, -3, -4));
  Backward(ReduceSum(pooled));
  EXPECT_THAT(x.grad().ToVector<float>(), ElementsAre(0, 1, 1, 0, 0, 0, 1, 1));
}

TEST(Reductions, ListsOfRowsMayOverlap) {
  const XTensor nodes = FromVector<float>({10, 20, 30}, {3});
  const Segments neighbours = Segments::FromLists({{1}, {0, 2}, {1}}, 3);
  EXPECT_THAT(ReduceSum(nodes, neighbours).ToVector<float>(), ElementsAre(20, 40, 20));
}

TEST(Reductions, AttentionIsASumWeightedByASoftmax) {
  const XTensor h = FromVector<float>({2, 20, 4, 40, 7, 70}, {3, 2});
  const XTensor scores = FromVector<float>({1, 1, -5}, {3});
  const Segments bags = Segments::FromLengths({2, 1});
  const XTensor pooled = ReduceSum(h, bags, {.weights = Softmax(scores, bags)});
  EXPECT_THAT(pooled.ToVector<float>(), ElementsAre(3, 30, 7, 70));
}

TEST(Reductions, ExpandHandsABagsResultBackToItsRows) {
  const XTensor x = FromVector<float>({1, 3, 10}, {3});
  const Segments bags = Segments::FromOffsets({0, 2, 3});
  const XTensor centred = x - Expand(ReduceMean(x, bags), bags);
  EXPECT_THAT(centred.ToVector<float>(), ElementsAre(-1, 1, 0));
}

TEST(Reductions, EdgesMakeEachNodeABagOfItsNeighbours) {
  const XTensor nodes = FromVector<float>({1, 10, 100}, {3});
  const XTensor sources = FromVector<int64_t>({1, 0, 2}, {3});
  const XTensor targets = FromVector<int64_t>({0, 1, 0}, {3});
  const Segments graph = Segments::FromEdges(sources, targets, 3, 3);
  EXPECT_THAT(ReduceSum(nodes, graph).ToVector<float>(), ElementsAre(110, 1, 0));
  const XTensor weights = FromVector<float>({2, 3, -1}, {3});
  EXPECT_THAT(ReduceSum(nodes, graph, {.edge_weights = weights}).ToVector<float>(),
              ElementsAre(-80, 3, 0));
}

TEST(Reductions, SeveralStatisticsTakeOnePass) {
  const XTensor x = FromVector<float>({1, 5, 7}, {3});
  const Segments bags = Segments::FromLengths({2, 1});
  const XTensor all = ReduceSeveral(x, {Reduction::Mean, Reduction::Max, Reduction::Std}, bags);
  EXPECT_EQ(all.shape(), Shape({2, 3}));
  EXPECT_THAT(all.ToVector<float>(), ElementsAre(3, 5, 2, 7, 7, 0));
}

TEST(Reductions, OptionsGoByName) {
  const XTensor x = FromVector<float>({3, -4}, {2});
  EXPECT_EQ(ReduceNorm(x).Item<float>(), 5);
  EXPECT_EQ(ReduceNorm(x, {.p = 1}).Item<float>(), 7);
  EXPECT_EQ(ReduceVariance(x, {.correction = 1}).Item<float>(), 24.5);
}

}  // namespace

#include <cmath>

#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;
using testing::FloatEq;

/// Nodes 1 and 2 send to node 0, and node 0 to node 1.
Segments Star() {
  return Segments::FromEdges(FromVector<int64_t>({1, 0, 2}, {3}),
                             FromVector<int64_t>({0, 1, 0}, {3}), 3, 3);
}

TEST(WorkingWithGraphs, AConvolutionAddsLoopsAndDividesByDegrees) {
  const XTensor x = FromVector<float>({6, 0, 0}, {3, 1});
  EXPECT_THAT(Propagate(x, Star(), {.loops = Loops::Replace, .normalize = true}).ToVector<float>(),
              ElementsAre(FloatEq(6.0F / 3), FloatEq(6 / std::sqrt(3.0F * 2)), 0));
}

TEST(WorkingWithGraphs, AttentionIsScoresTheirSoftmaxAndAWeightedSum) {
  const XTensor keys = FromVector<float>({5, 0, std::log(3.0F)}, {3, 1});
  const XTensor queries = Ones({3, 1});
  const XTensor values = FromVector<float>({1, 4, 8}, {3, 1});
  const Segments edges = Star();
  const XTensor shares = SoftmaxOverEdges(ScoreEdges(keys, queries, edges), edges);
  EXPECT_THAT(shares.ToVector<float>(), ElementsAre(FloatEq(0.25), 1, FloatEq(0.75)));
  EXPECT_THAT(ReduceSum(values, edges, {.edge_weights = shares}).ToVector<float>(),
              ElementsAre(FloatEq(7), 1, 0));
  EXPECT_THAT(AttendOverEdges(values, keys, queries, edges).ToVector<float>(),
              ElementsAre(FloatEq(7), 1, 0));
}

}  // namespace

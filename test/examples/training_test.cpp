#include "support/testing.h"

namespace {

using namespace sheaf;
using testing::ElementsAre;

TEST(Training, BackwardLeavesGradientsInTheLeaves) {
  const XTensor x = FromVector<float>({1, 2}, {2}).set_requires_grad(true);
  const XTensor y = ReduceSum(x * x);
  EXPECT_EQ(y.link()->name(), "ReduceSum");
  Backward(y);
  EXPECT_THAT(x.grad().ToVector<float>(), ElementsAre(2, 4));
}

TEST(Training, NothingIsRecordedUnderNoGrad) {
  const XTensor x = Ones({2}).set_requires_grad(true);
  const NoGrad no_grad;
  EXPECT_FALSE((x * 2).requires_grad());
}

TEST(Training, GradCheckComparesWithFiniteDifferences) {
  const XTensor x = FromVector<double>({0.5, -1, 2}, {3}).set_requires_grad(true);
  EXPECT_TRUE(GradCheck([](const auto& in) { return ReduceLogSumExp(Tanh(in[0])); }, {x}));
}

TEST(Training, ANetworkLearnsWhichBagsHoldALargeValue) {
  const XTensor x = FromVector<float>({0, 1, 9, 1, 0, 8, 2}, {7, 1});
  const Segments bags = Segments::FromLengths({3, 2, 1, 1});
  const XTensor labels = FromVector<float>({1, 0, 1, 0}, {4, 1});

  Generator generator(1);
  const nn::Linear score(1, 1, generator);
  nn::AdamW optimizer(score.parameters(), {.learning_rate = 0.1});
  XTensor loss;
  for (int step = 0; step < 300; ++step) {
    loss = nn::BinaryCrossEntropyWithLogits(ReduceMax(score(x), bags), labels);
    Backward(loss);
    optimizer.Step();
    optimizer.ClearGrad();
  }
  EXPECT_LT(loss.Item<float>(), 0.05);
}

}  // namespace

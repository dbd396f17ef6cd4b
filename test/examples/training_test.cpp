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

TEST(Training, GradientsAreReturnedAndCanHaveGradientsOfTheirOwn) {
  const XTensor x = FromVector<float>({1, 2}, {2}).set_requires_grad(true);
  const XTensor slopes = Gradients(ReduceSum(x * x * x), {x}, {.create_graph = true})[0];
  EXPECT_THAT(slopes.ToVector<float>(), ElementsAre(3, 12));
  EXPECT_FALSE(x.grad().defined());
  Backward(ReduceSum(slopes));
  EXPECT_THAT(x.grad().ToVector<float>(), ElementsAre(6, 12));
}

TEST(Training, MixedPrecisionRoundsTheFactorsButNotTheProduct) {
  const XTensor x = FromVector<float>({1.001F, 256}, {2});
  const MixedPrecision mixed(DataType::BFloat16);
  EXPECT_EQ(MatrixMul(x, x).Item<float>(), 65537);
}

TEST(Training, AGroupOfParametersHasItsOwnRate) {
  const XTensor head = Zeros({}).set_requires_grad(true);
  const XTensor body = Zeros({}).set_requires_grad(true);
  nn::Sgd optimizer({head}, {.learning_rate = 1});
  optimizer.AddGroup({body}, {.learning_rate = 0.25});
  optimizer.set_learning_rate(2);  // It doubles both.
  Backward(head + body);
  optimizer.Step();
  EXPECT_EQ(head.Item<float>(), -2);
  EXPECT_EQ(body.Item<float>(), -0.5);
}

TEST(Training, AFrozenModuleCollectsNoGradient) {
  Generator generator(1);
  const nn::Linear body(2, 2, generator);
  const nn::Linear head(2, 1, generator);
  body.set_frozen(true);
  Backward(head(body(Ones({2}))));
  EXPECT_FALSE(body.weight().grad().defined());
  EXPECT_TRUE(head.weight().grad().defined());
}

TEST(Training, ALossInThePluralGivesEachRowsTerm) {
  const XTensor labels = FromVector<int64_t>({1, -100}, {2});
  const XTensor each = nn::CrossEntropiesWithLogits(Zeros({2, 4}), labels, {.ignored_label = -100});
  EXPECT_THAT(each.ToVector<float>(), ElementsAre(testing::FloatEq(std::log(4.0F)), 0));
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

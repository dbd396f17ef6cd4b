// Gradients, and what the table's finite differences cannot show of second derivatives.
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

struct Derivatives : OnBothDevices {
  static XTensor Of(const XTensor& y, const XTensor& x) {
    return Gradients(ReduceSum(y), {x}, {.create_graph = true})[0];
  }
};
SHEAF_INSTANTIATE(Derivatives);

TEST_P(Derivatives, GoToLeavesAndResultsAndLeaveGradAlone) {
  const XTensor x = Leaf({1, 2});
  const XTensor unused = Leaf({5});
  const XTensor h = x * 3;
  const XTensor seed = Vector({1, 10});
  const auto found = Gradients(h * h + x, {h, x, unused, x}, {.seed = seed});
  EXPECT_THAT(found[0], Holds({6, 120}));
  EXPECT_THAT(found[2], Holds({0}));
  found[3] += 1;
  EXPECT_THAT(found[1], Holds({19, 370}));
  EXPECT_FALSE(found[1].requires_grad());
  EXPECT_FALSE(x.grad().defined());
  Gradients(x, {x}, {.seed = seed})[0] += 1;
  EXPECT_THAT(seed, Holds({1, 10}));
}

TEST_P(Derivatives, GoNoFurtherThanTheyMust) {
  const XTensor x = Leaf({1, 2});
  int calls = 0;
  const CustomOperation counted(
      "Counted", [](const auto& in) { return in[0]; },
      [&](const GradientCall& call) { return ++calls, call.grad; });
  const XTensor h = counted({x});
  EXPECT_THAT(Gradients(ReduceSum(h * h), {h})[0], Holds({2, 4}));
  EXPECT_EQ(calls, 0);
  Backward(ReduceSum(h));
  EXPECT_EQ(calls, 1);
}

TEST_P(Derivatives, RefuseWhatWouldBeSilentlyWrong) {
  const XTensor x = Leaf({1, 2});
  const XTensor y = ReduceSum(x * x);
  EXPECT_REFUSED((void)Gradients(y, {}), "no inputs");
  EXPECT_REFUSED((void)Gradients(y, {x, Vector({1})}), "input 1 does not require a gradient");
  EXPECT_REFUSED((void)Gradients(x * x, {x}), "needs a seed");
  const XTensor constant = Gradients(y, {x})[0];
  EXPECT_REFUSED((void)Gradients(ReduceSum(constant), {x}), "create_graph");
  EXPECT_REFUSED((void)Gradients(y, {x}), "freed the link");
}

TEST_P(Derivatives, OfAPolynomialEndInZeros) {
  const XTensor x = Leaf({0, 2});
  XTensor y = Power(x, 3);
  for (const auto& wanted :
       std::vector<std::vector<double>>{{0, 12}, {0, 12}, {6, 6}, {0, 0}, {0, 0}})
    EXPECT_THAT(y = Of(y, x), Holds(wanted));
  const XTensor linear = x * 2;
  const XTensor total = ReduceSum(linear);
  const NoGrad no_grad;
  EXPECT_TRUE(Gradients(total, {x}, {.create_graph = true})[0].requires_grad());
}

TEST_P(Derivatives, AreRightAtZerosAndEqualValues) {
  const XTensor x = Leaf({0, 0, 3});
  const XTensor first = Vector({1, 0, 0});
  EXPECT_THAT(Of(Of(ReduceProduct(x), x) * first, x), Holds({0, 3, 0}));
  EXPECT_THAT(Of(Of(ReduceNorm(x), x) * first, x), Holds({1.0 / 3, 0, 0}, 1e-6));
  EXPECT_THAT(Of(Of(ReduceNorm(x, {.p = 0.5}), x) * first, x), Holds({0, 0, 0}));
  const XTensor same = Leaf({0.1F, 0.1F, 0.1F});
  EXPECT_THAT(Of(Of(ReduceVariance(same), same) * first, same),
              Holds({4.0 / 9, -2.0 / 9, -2.0 / 9}, 1e-6));
  EXPECT_THAT(Of(Of(ReduceStd(same), same) * first, same), Holds({0, 0, 0}));
  const XTensor far = Leaf({-kInf, 1e30F, kInf});
  for (const auto activation : {Gelu, Silu, Softplus, Tanh, Sigmoid})
    EXPECT_THAT(Of(Of(activation(far), far), far), Holds({0, 0, 0}));
}

TEST_P(Derivatives, OfRunningLogSumsReachPrefixesFarBelowThePeak) {
  const XTensor x = Leaf({-500, -500, 500});
  const XTensor slopes = Of(CumulativeLogSumExp(x, 0), x);
  EXPECT_THAT(slopes, Holds({1.5, 0.5, 1}, 1e-6));
  EXPECT_THAT(Of(slopes * Vector({1, 0, 0}), x), Holds({0.25, -0.25, 0}, 1e-3));
}

TEST_P(Derivatives, PassThroughDropoutCastsAndMoves) {
  const XTensor x = Leaf(std::vector<float>(50, 3));
  Generator generator(1);
  const XTensor dropped = Dropout(x, 0.5, generator);
  const XTensor y = Power(To(Cast(Clone(dropped), DataType::Float64), Device::Cpu()), 2);
  EXPECT_THAT(Of(Of(y, x), x), Holds(ValuesOf(dropped * 4 / 3)));
}

TEST_P(Derivatives, OfACustomOperationNeedARuleOfRecordedOperations) {
  const auto cube = [](const auto& in) { return Power(in[0], 3); };
  const XTensor x = Vector<double>({1, -2}).set_requires_grad(true);
  const CustomOperation good("Good", cube, [](const GradientCall& call) {
    return call.grad * 3 * call.result / call.inputs[0];
  });
  EXPECT_EQ(GradCheck(good, {x}, {.order = 3}).message, "");

  const CustomOperation raw("Raw", cube, [](const GradientCall& call) {
    const XTensor& in = call.inputs[0];
    return call.grad * 3 * Power(FromVector(in.ToVector<double>(), in.shape(), in.device()), 2);
  });
  EXPECT_TRUE(GradCheck(raw, {x}));
  EXPECT_REFUSED(Of(raw({x}), x), "Raw: its rule reads elements with `ToVector`");
  EXPECT_THAT(x.ToVector<double>(), testing::ElementsAre(1, -2));

  const CustomOperation cut("Cut", cube, [](const GradientCall& call) {
    return call.grad * 3 * Power(Detach(call.inputs[0]), 2);
  });
  EXPECT_TRUE(GradCheck(cut, {x}));
  EXPECT_THAT(GradCheck(cut, {x}, {.order = 2}).message, testing::HasSubstr("in the gradients"));
  EXPECT_REFUSED((void)GradCheck(cut, {x}, {.order = 0}), "the order 0");
}

TEST_P(Derivatives, AloneNeedWhatOnlyTheyRead) {
  const XTensor x = Leaf({1, 2});
  const XTensor targets = Vector({0, 0});
  const XTensor loss = nn::MeanSquaredError(x, targets);
  targets += 1;
  EXPECT_REFUSED(Of(loss, x), "that MeanSquaredError saved was changed in place");
  Backward(loss);
  EXPECT_THAT(x.grad(), Holds({1, 2}));
}

TEST_P(Derivatives, LeaveNoMemoryBehind) {
  const XTensor x = Leaf({1, 2, 3});
  const int64_t before = MemoryUsageOf(device()).in_use;
  Of(Of(ReduceStd(Softmax(Tanh(x), 0) * Exp(x)), x), x);
  EXPECT_EQ(MemoryUsageOf(device()).in_use, before);
}

}  // namespace
}  // namespace sheaf::test

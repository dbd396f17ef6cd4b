#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Tools);

TEST_P(Tools, ACustomOperationIsCheckedLikeAnyOther) {
  const auto forward = [](const auto& in) { return Sqrt(in[0] * in[0] + in[1] * in[1]); };
  const CustomOperation hypot("Hypot", forward, [](const GradientCall& call) {
    return call.grad * call.inputs[call.input] / call.result;
  });
  const XTensor a = Vector<double>({3, -1}).set_requires_grad(true);
  const XTensor b = Vector<double>({4, 2}).set_requires_grad(true);
  EXPECT_TRUE(GradCheck(hypot, {a, b}));
  const XTensor y = ReduceSum(hypot({a, b}));
  Detach(a) += 1;
  EXPECT_REFUSED(Backward(y), "that Hypot saved was changed in place");

  const auto run = [&](const XTensor& grad) {
    Backward(ReduceSum(CustomOperation("Bad", forward, [=](const auto&) { return grad; })({a, b})));
  };
  EXPECT_REFUSED(run(Vector<double>({1})), "Bad gave a gradient of shape [1]");
  EXPECT_REFUSED(run(Vector({1, 2})), "the gradient of input 0 must be Float64");
  EXPECT_REFUSED(run({}), "the gradient of input 0 must be Float64");
}

TEST_P(Tools, AGraphIsDrawnWithNamesAndShapes) {
  const XTensor x = Leaf({1, 2});
  const CustomOperation same(
      "say \"x\"", [](const auto& in) { return in[0]; },
      [](const auto& call) { return call.grad; });
  EXPECT_EQ(XNet(ReduceSum(same({x}) * x)).ToDot(), R"(digraph {
  n0 [label="ReduceSum []", shape=box];
  n1 [label="Multiply [2]", shape=box];
  n1 -> n0;
  n2 [label="say \"x\" [2]", shape=box];
  n2 -> n1;
  n3 [label="leaf [2]", shape=ellipse];
  n3 -> n1;
  n3 -> n2;
}
)");
}

TEST_P(Tools, TheFirstNanIsNamed) {
  const XTensor x = Leaf({1, 0});
  {
    const NanCheck check;
    EXPECT_REFUSED(Exp(Log(x - 1)), "Log produced NaN, at element 1 of shape [2]");
    EXPECT_REFUSED(Exp(Vector({kNaN})), "Exp was given NaN");
    EXPECT_REFUSED(Vector({0}) /= 0, "/= produced NaN");
    const XTensor y = ReduceSum(Sqrt(x) * x);
    EXPECT_REFUSED(Backward(y), "the gradient of Sqrt produced NaN, at element 1");
    EXPECT_FALSE(x.grad().defined());
  }
  EXPECT_THAT(Log(x - 1), Holds({-kInf, kNaN}));
}

}  // namespace
}  // namespace sheaf::test

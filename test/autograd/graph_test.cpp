#include <thread>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Graph);

TEST_P(Graph, PathsAndPassesAddUp) {
  const XTensor x = Leaf({3});
  EXPECT_FALSE(x.grad().defined());
  Backward(x * x + x);
  EXPECT_THAT(x.grad(), Holds({7}));
  Backward(x);
  EXPECT_THAT(x.grad(), Holds({8}));
  x.ClearGrad();
  EXPECT_FALSE(x.grad().defined());
}

TEST_P(Graph, ASharedResultWaitsForAllItsUsers) {
  const XTensor x = Leaf({2});
  const XTensor square = x * x;
  const XTensor y = square * (square + 1) - square;
  std::vector<std::string_view> names;
  const XNet net(y);
  for (const auto& link : net.links()) names.push_back(link->name());
  EXPECT_THAT(names, testing::ElementsAre("Subtract", "Multiply", "Add", "Multiply"));
  Backward(y);
  EXPECT_THAT(x.grad(), Holds({32}));
}

TEST_P(Graph, ASecondPassNeedsKeepGraph) {
  const XTensor x = Leaf({3});
  const XTensor y = x * x;
  Backward(y, {.keep_graph = true});
  Backward(y);
  EXPECT_REFUSED(Backward(y + x), "keep_graph");
  EXPECT_THAT(x.grad(), Holds({12}));
}

TEST_P(Graph, GradientsShareMemoryWithNothing) {
  const XTensor a = Leaf({1});
  const XTensor b = Leaf({1});
  const XTensor seed = Vector({5});
  Backward(a + b, seed);
  a.grad() *= 2;
  EXPECT_THAT(b.grad(), Holds({5}));
  EXPECT_THAT(seed, Holds({5}));
}

TEST_P(Graph, ASavedTensorMayNotChangeThroughAnyAlias) {
  const XTensor x = Leaf({3});
  const XTensor s = Vector({2});
  const XTensor y = x * s + x;
  Reshape(s, {1, 1}) += 1;
  EXPECT_REFUSED(Backward(y), "a tensor of shape [1] that Multiply saved was changed in place");
  EXPECT_FALSE(x.grad().defined());
}

TEST_P(Graph, AResultMayNotChangeAndThenBeUsed) {
  const XTensor y = Leaf({3}) + 1;
  Detach(y) *= 2;
  EXPECT_REFUSED(Backward(y), "the result of Add");
  EXPECT_REFUSED(y * 2, "changed in place");
}

TEST_P(Graph, OnlyWhatARuleNeedsIsKept) {
  const XTensor x = Zeros({100000}, device()).set_requires_grad(true);
  const int64_t before = MemoryUsageOf(device()).in_use;
  const XTensor peak = ReduceMax(x + 1);
  EXPECT_LT(MemoryUsageOf(device()).in_use - before, 1000);
  const XTensor sum = ReduceSum(Tanh(Tanh(x)));
  EXPECT_GE(MemoryUsageOf(device()).in_use - before, 800000);
  Backward(sum);
  x.ClearGrad();
  EXPECT_LT(MemoryUsageOf(device()).in_use - before, 1000);
}

TEST_P(Graph, DetachCutsIt) {
  const XTensor x = Leaf({3});
  Backward(x * Detach(x));
  EXPECT_THAT(x.grad(), Holds({3}));
}

TEST_P(Graph, NoGradHoldsForItsOwnThreadAndScope) {
  const XTensor x = Leaf({3});
  {
    const NoGrad no_grad;
    EXPECT_EQ((x * 2).link(), nullptr);
    std::thread([&] { EXPECT_NE((x * 2).link(), nullptr); }).join();
    x -= 1;
  }
  EXPECT_NE((x * 2).link(), nullptr);
}

TEST_P(Graph, RefusesMisuse) {
  const XTensor x = Leaf({1, 2});
  EXPECT_REFUSED(Backward(x * 2), "shape [2] needs a seed");
  EXPECT_REFUSED(Backward(x * 2, Vector({1})), "the seed has shape [1]");
  EXPECT_REFUSED(Backward(Vector({1})), "does not require a gradient");
  EXPECT_REFUSED(x += 1, "NoGrad");
  EXPECT_REFUSED(Assign(Vector({0, 0}), x), "NoGrad");
  EXPECT_REFUSED((x * 2).set_requires_grad(false), "Detach");
}

TEST(LongGraph, IsWalkedAndFreedWithoutRecursion) {
  const XTensor x = Ones({}, Device::Cpu(), DataType::Float64).set_requires_grad(true);
  XTensor y = x;
  for (int i = 0; i < 1000000; ++i) y = y + y * 1e-6;
  Backward(y, {.keep_graph = true});
  y = {};
  EXPECT_THAT(x.grad(), Holds({2.7182804693}, 1e-9));
}

TEST_P(Graph, GradCheckFindsAWrongGradient) {
  const XTensor x = Vector<double>({1, 2}).set_requires_grad(true);
  const auto half_cut = [](const std::vector<XTensor>& in) { return in[0] * Detach(in[0]); };
  const GradCheckResult result = GradCheck(half_cut, {x});
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message, testing::HasSubstr("input 0, element 0"));
  EXPECT_FALSE(GradCheck([](const auto& in) { return Detach(in[0]); }, {x}));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_REFUSED((void)GradCheck(half_cut, {Leaf({1})}), "need Float64");
  EXPECT_REFUSED((void)GradCheck(half_cut, {Detach(x)}), "none of the 1 inputs");
}

}  // namespace
}  // namespace sheaf::test

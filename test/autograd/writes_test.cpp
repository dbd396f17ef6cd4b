// A write in place reaches its target and nothing else, or is refused.
#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Writes);

TEST_P(Writes, ToATemporaryCopyAreRefused) {
  const XTensor z = Zeros({2, 2}, device());
  const XTensor one = Ones({1}, device());
  EXPECT_REFUSED(Assign(Slice(z, 0, 1, 1), one), "Assign: the target is a copy that Slice made");
  EXPECT_REFUSED(Slice(z, 0, 1, 1) += one, "+=: the target is a copy that Slice made");
  EXPECT_REFUSED(Slice(Slice(z, 0, 1, 1), 0, 1) -= 1, "a copy that Slice made");
  EXPECT_REFUSED(Squeeze(Slice(z, 0, 1, 1), 1) *= 2, "a copy that Slice made");
  EXPECT_REFUSED(Reshape(Transpose(z), {-1}) /= 2, "a copy that Transpose made");
  EXPECT_REFUSED(Unsqueeze(Permute(z, {1, 0}), 0) += 1, "a copy that Permute made");
  EXPECT_REFUSED(Gather(z, Vector<int64_t>({1})) += 1, "a copy that Gather made");
  EXPECT_REFUSED(BroadcastTo(z, {2, 2}) += 1, "a copy that BroadcastTo made");
  EXPECT_REFUSED(Assign(Cast(z, DataType::Int64), Range(2, device())), "the target is a copy, so");
}

TEST_P(Writes, ThatCanBeSeenGoThrough) {
  const XTensor z = Zeros({2, 2}, device());
  Assign(Reshape(Slice(z, 1, 2), {2}), Vector({3, 4}));
  Detach(z) += 1;
  EXPECT_THAT(z, Holds({1, 1, 4, 5}));
  const XTensor column = Slice(z, 0, 1, 1);
  column *= 2;
  Slice(column, 0, 1) -= 2;
  EXPECT_THAT(column, Holds({0, 8}));
  EXPECT_THAT(Clone(z) += 1, Holds({2, 2, 5, 6}));
}

TEST_P(Writes, ToTheGradientOfACustomRuleReachNoOther) {
  const auto doubled = [](const GradientCall& call) { return call.grad *= 2; };
  const CustomOperation twice(
      "Twice", [](const auto& in) { return (in[0] + in[1]) * 2; }, doubled);
  const XTensor p = Leaf({1});
  const XTensor q = Leaf({1});
  const XTensor r = Leaf({1});
  const XTensor seed = Vector({1});
  Backward(twice({p, q}) + r, seed);
  EXPECT_THAT(Concatenate({p.grad(), q.grad(), r.grad(), seed}), Holds({2, 2, 1, 1}));
}

TEST_P(Writes, ToABufferOfACustomRuleReachNoEarlierGradient) {
  const XTensor buffer = Vector({0});
  const CustomOperation counted(
      "Counted", [](const auto& in) { return in[0] + in[1]; },
      [&](const GradientCall& /*call*/) { return buffer += 1; });
  const XTensor p = Leaf({1});
  const XTensor q = Leaf({1});
  Backward(counted({p, q}));
  EXPECT_THAT(Concatenate({p.grad(), q.grad()}), Holds({1, 2}));
}

TEST_P(Writes, ToWhatACustomOperationSavesAreRefused) {
  const XTensor x = Leaf({3});
  const auto run = [&](const CustomOperation::Forward& forward,
                       const CustomOperation::Gradient& rule) {
    Backward(CustomOperation("Mine", forward, rule)({x, Vector({0})}));
  };
  const auto square = [](const auto& in) { return in[0] * in[0]; };
  const auto plain = [](const GradientCall& call) { return call.grad; };
  EXPECT_REFUSED(run(square, [](const auto& call) { return Reshape(call.inputs[0], {1}) *= 2; }),
                 "Mine may not change its inputs");
  EXPECT_REFUSED(run(square, [](const auto& call) { return call.result *= 2; }),
                 "Mine may not change");
  EXPECT_REFUSED(run([](const auto& in) { return in[0] *= 2; }, plain), "Mine may not change");
  run([](const auto& in) { return in[1] += in[0]; },
      [](const auto& call) { return call.inputs[0]; });
  x.grad() += 1;
  EXPECT_THAT(Concatenate({x, x.grad()}), Holds({3, 4}));
}

template <class X>
constexpr bool kSliceTakesEquals = requires(X x) {
  Slice(x, 0, 1) = x;
};
template <class X>
constexpr bool kGradTakesEquals = requires(X x) {
  x.grad() = x;
};
template <class X>
constexpr bool kSortedTakesEquals = requires(X x) {
  Sort(x).values = x;
};
static_assert(!kSliceTakesEquals<XTensor> && !kGradTakesEquals<XTensor> &&
              !kSortedTakesEquals<XTensor> && std::copyable<XTensor>);

}  // namespace
}  // namespace sheaf::test

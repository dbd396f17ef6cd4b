#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Indices);

TEST_P(Indices, FillStandsForMinusOneAndGetsNoGradient) {
  // The longer table gets only the rows taken added to its gradient.
  for (const int64_t rows : {2, 100}) {
    const XTensor x = Range(rows, device(), DataType::Float32).set_requires_grad(true);
    const XTensor taken = Gather(x, Vector<int32_t>({-1, 1, -1, 1, 0}), {.fill = 9});
    EXPECT_THAT(taken, Holds({9, 1, 9, 1, 0}));
    Backward(taken, Vector({kNaN, 2, kInf, 3, 4}));
    EXPECT_THAT(Slice(x.grad(), 0, 2), Holds({4, 5}));
    EXPECT_THAT(ReduceSum(x.grad()), Holds({9}));
  }
  EXPECT_THAT(Gather(Zeros({0, 2}, device()), Vector<int64_t>({-1}), {.fill = 3}), Holds({3, 3}));
}

TEST_P(Indices, TheirShapeTakesThePlaceOfTheDimension) {
  const XTensor x = Reshape(Range(6, device()), {2, 3});
  const XTensor taken = Gather(x, Reshape(Vector<int32_t>({2, 0}), {2, 1}), {.dim = -1});
  EXPECT_EQ(taken.shape(), Shape({2, 2, 1}));
  EXPECT_THAT(taken, Holds({2, 0, 5, 3}));
  EXPECT_THAT(TakeAlong(x, Reshape(Vector<int32_t>({2, 0}), {1, 2}), 1), Holds({2, 0, 5, 3}));
  EXPECT_THAT(Gather(Greater(x, 3), Vector<int32_t>({-1, 1}), {.dim = 1, .fill = true}),
              Holds({1, 0, 1, 1}));
}

TEST_P(Indices, ScatterBroadcastsItsValuesAndLeavesItsInput) {
  const XTensor x = Reshape(Leaf({1, 2, 3, 4, 5, 6}), {3, 2});
  const XTensor row = Leaf({7, 8});
  const XTensor y = Scatter(x, Vector<int32_t>({2, 0, 2}), row);
  EXPECT_THAT(y, Holds({7, 8, 3, 4, 7, 8}));
  EXPECT_THAT(x, Holds({1, 2, 3, 4, 5, 6}));
  Backward(ReduceSum(y));
  EXPECT_THAT(row.grad(), Holds({2, 2}));
}

TEST_P(Indices, NonZeroCountsNanAndNotMinusZero) {
  EXPECT_THAT(NonZero(Vector({0, kNaN, -0.0F, 0.25F})), Holds({1, 3}));
  EXPECT_EQ(NonZero(Vector<bool>({false})).shape(), Shape({0}));
  EXPECT_THAT(NonZero(Vector<int64_t>({0, int64_t{1} << 40})), Holds({1}));
}

TEST_P(Indices, NonZeroListsFlagsOfAnyDensityAndAlignment) {
  Generator generator(1);
  for (const double share : {0.01, 0.6}) {
    const XTensor all = Less(Uniform({300003}, generator, device()), share);
    for (const int64_t skipped : {0, 3}) {
      const XTensor flags = Slice(all, skipped, all.size());
      std::vector<int64_t> wanted;
      for (int64_t i = 0; const bool flag : flags.ToVector<bool>()) {
        if (flag) wanted.push_back(i);
        ++i;
      }
      EXPECT_EQ(NonZero(flags).ToVector<int64_t>(), wanted);
    }
  }
}

TEST_P(Indices, PadFillsBothEnds) {
  EXPECT_THAT(Pad(Vector({1, 2}), 1, 2), Holds({0, 1, 2, 0, 0}));
  EXPECT_THAT(Pad(Ones({2, 1}, device()), 0, 1, -1, {.fill = -kInf}), Holds({1, -kInf, 1, -kInf}));
  EXPECT_THAT(Pad(Vector<bool>({}), 1, 0, 0, {.fill = true}), Holds({1}));
}

TEST_P(Indices, ABadOneIsFoundWhereverItIsInASlice) {
  constexpr int64_t kCount = 11;
  const XTensor x = Zeros({2, 40}, device());
  for (int64_t bad = 0; bad < 2 * kCount; ++bad) {
    std::vector<int64_t> indices(2 * kCount, 39);
    indices[bad] = 40;
    const std::string message = "index 40 at position " + std::to_string(bad) + " is not";
    EXPECT_REFUSED(Gather(x, Vector(indices), {.dim = 1}), message);
    EXPECT_REFUSED(TakeAlong(x, Reshape(Vector(indices), {2, kCount}), 1), message);
  }
}

TEST_P(Indices, ErrorsNameTheCause) {
  const XTensor x = Zeros({2, 3}, device());
  const XTensor two = Vector<int32_t>({1, -1});
  EXPECT_REFUSED(Gather(x, two, {.dim = 1}), "index -1 at position 1 is not in [0, 3)");
  EXPECT_REFUSED(Gather(x, two - 1, {.fill = 0}), "-2 at position 1 is neither -1 nor in [0, 2)");
  EXPECT_REFUSED(Gather(x, two, {.dim = 2}), "dimension 2 is out of range");
  EXPECT_REFUSED(Gather(two, two, {.fill = 0.5}), "0.5");
  EXPECT_REFUSED(TakeAlong(x, Reshape(two, {2, 1}), 1), "index -1 at position 1 is not in [0, 3)");
  EXPECT_REFUSED(TakeAlong(x, two, 1), "indices of shape [2] do not match shape [2, 3]");
  EXPECT_REFUSED(TakeAlong(x, Reshape(two, {1, 2}), 0), "outside dimension 0");
  EXPECT_REFUSED(Scatter(x, two, Zeros({3}, device())), "Scatter: index -1 at position 1");
  EXPECT_REFUSED(Scatter(x, two * two, Zeros({2}, device())), "[2] do not broadcast to [2, 3]");
  EXPECT_REFUSED(Pad(x, -1, 0), "cannot add -1 and 0 places");
  EXPECT_REFUSED(Pad(x, INT64_MAX, INT64_MAX), "cannot add");
}

}  // namespace
}  // namespace sheaf::test

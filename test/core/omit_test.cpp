// Worked cases of masks and skip_nan, at the edges that random data seldom meets.
#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(LeavingOut);

TEST_P(LeavingOut, ASliceWithNoneLeftTakesTheEmptyValue) {
  // The longer is folded by its keys.
  for (const int64_t rows : {4, 40000}) {
    const XTensor keys = Mod(Range(rows, device()), 2);
    const Segments bags = KeySplit(keys, 2);
    const XTensor x = Where(Equal(keys, 0), Full({rows}, 3, device()), kNaN);
    const auto n = static_cast<double>(rows) / 2;
    for (ReduceOptions options : {ReduceOptions{.mask = Equal(keys, 0)}, {.skip_nan = true}}) {
      EXPECT_THAT(ArgMin(x, bags, options), Holds({0, -1}));
      EXPECT_THAT(ReduceMean(x, bags, options), Holds({3, kNaN}));
      options.empty = -kInf;
      using enum Reduction;
      for (const Reduction reduction : {Mean, Max, Min, Median, Mode})
        EXPECT_THAT(ReduceSegmented(x, bags, reduction, options), Holds({3, -kInf}));
      EXPECT_THAT(ReduceSum(x, bags, options), Holds({3 * n, -kInf}));
      EXPECT_THAT(ReduceVariance(x, bags, options), Holds({0, -kInf}));
    }
  }
}

TEST_P(LeavingOut, KeptLimitsAreNotTakenForWhatIsLeftOut) {
  for (const int64_t gap : {1, 100, 5000}) {
    const XTensor places = Range(gap + 3, device());
    const XTensor mask = GreaterOrEqual(places, gap);
    const auto first = static_cast<double>(gap);
    const auto full = [&](Scalar kept, DataType dtype) {
      return Where(mask, kept, Ones({gap + 3}, device(), dtype));
    };
    const XTensor lowest = full(INT32_MIN, DataType::Int32);
    EXPECT_THAT(ArgMax(lowest, {.mask = mask}), Holds({first}));
    EXPECT_THAT(ArgMax(full(-kInf, DataType::Float32), {.mask = mask}), Holds({first}));
    EXPECT_THAT(ReduceQuantile(lowest, 0, {.method = QuantileMethod::Lower, .mask = mask}),
                Holds({INT32_MIN}));
    const ModeResult mode = ReduceMode(lowest, {.mask = mask});
    EXPECT_THAT(Stack({mode.indices, mode.counts}), Holds({first, 3}));
    const std::vector<double> all = {first, first + 1, first + 2, -1};
    EXPECT_THAT(TopK(lowest, 4, {.mask = mask}).indices, Holds(all));
    for (const XTensor& highest : {full(INT64_MAX, DataType::Int64), full(kNaN, DataType::Float32)})
      EXPECT_THAT(TopK(highest, 4, {.smallest = true, .mask = mask}).indices, Holds(all));
  }
}

TEST_P(LeavingOut, SumsStayInRangeBesideWhatIsLeftOut) {
  const XTensor x = Vector({3e38, kNaN, 3e38, -3e38});
  EXPECT_THAT(ReduceSum(x, {.skip_nan = true}), Holds({3e38}, 1e-6));
  EXPECT_THAT(ReduceStd(Slice(x, 1, 4), {.skip_nan = true}), Holds({3e38}, 1e-6));
}

TEST_P(LeavingOut, ANanThatIsKeptReachesNothingThatIsNot) {
  const XTensor x = Leaf({1, kNaN, 2});
  const XTensor y = Softmax(x, {.mask = Vector<bool>({true, true, false})});
  EXPECT_THAT(y, Holds({kNaN, kNaN, 0}));
  Backward(y, Vector({1, 1, kInf}));
  EXPECT_THAT(x.grad(), Holds({kNaN, kNaN, 0}));
}

TEST_P(LeavingOut, NanCheckPassesOverIt) {
  const XTensor x = Leaf({1, kNaN, 3});
  const NanCheck check;
  Backward(ReduceStd(x, {.skip_nan = true}));
  EXPECT_THAT(x.grad(), Holds({-0.5, 0, 0.5}, 1e-6));
}

TEST_P(LeavingOut, AVectorMasksRowsOrWhatIsReduced) {
  const XTensor x = Reshape(Vector({1, 2, 3, 4, 5, 6}), {3, 2});
  EXPECT_THAT(
      ReduceSum(x, Segments::FromLengths({2, 1}), {.mask = Vector<bool>({false, true, true})}),
      Holds({3, 4, 5, 6}));
  EXPECT_THAT(ReduceMax(x, 1, {.mask = Vector<bool>({true, false})}), Holds({1, 3, 5}));
  EXPECT_THAT(ReduceSum(Range(3, device()), {.skip_nan = true}), Holds({3}));
  EXPECT_REFUSED(ReduceSum(x, 0, {.mask = Vector({1, 0, 1})}), "must be Bool, as comparisons give");
  EXPECT_REFUSED(ReduceMedian(x, 0, {.mask = Vector<bool>({true, true})}),
                 "the mask's flags of shape [2] are neither a vector of length 3");
}

}  // namespace
}  // namespace sheaf::test

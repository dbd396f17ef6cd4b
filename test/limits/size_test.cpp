// Sizes at which 32-bit counts and Float32 counters give out.
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

constexpr int64_t kPast31Bits = (int64_t{1} << 31) + 5;

/// Runs only with SHEAF_TEST_HUGE=1.
class Huge : public OnBothDevices {
 protected:
  void SetUp() override {
    if (!IsSet("SHEAF_TEST_HUGE")) GTEST_SKIP() << "set SHEAF_TEST_HUGE=1, given 64 GB of memory";
    OnBothDevices::SetUp();
  }

  void TearDown() override { EmptyCache(device()); }

  /// `count` elements: a third of them -1, then zeros, and at the end 2, 2 and 3.
  XTensor Steps(int64_t count) const {
    return Expand(Vector({-1, 0, 2, 3}),
                  Segments::FromLengths({count / 3, count - count / 3 - 3, 2, 1}));
  }

  template <class O>
  void CheckFolds(int64_t count, const O& over) const {
    const XTensor x = Steps(count).set_requires_grad(true);
    const int64_t third = count / 3;
    const auto n = static_cast<double>(count), low = static_cast<double>(third);
    const double mean = (7 - low) / n,
                 exponentials = low / M_E + (n - low - 3) + 2 * std::exp(2) + std::exp(3);
    EXPECT_THAT(ReduceSum(x, over), Holds({7 - low}, 1e-6));
    EXPECT_THAT(ReduceMean(x, over), Holds({mean}, 1e-6));
    EXPECT_THAT(ReduceMin(x, over), Holds({-1}));
    EXPECT_THAT(ArgMax(x, over), Holds({n - 1}));
    EXPECT_THAT(ReduceVariance(x, over), Holds({(low + 17) / n - mean * mean}, 1e-5));
    EXPECT_THAT(ReduceNorm(x, over), Holds({std::sqrt(low + 17)}, 1e-5));
    EXPECT_THAT(ReduceLogSumExp(x, over), Holds({std::log(exponentials)}, 1e-6));
    EXPECT_THAT(ReduceProduct(Sign(Detach(x) + 0.5), over), Holds({third % 2 == 0 ? 1.0 : -1.0}));
    EXPECT_THAT(Last(Softmax(x, over), 1), Holds({std::exp(3) / exponentials}, 1e-5));
    EXPECT_THAT(Last(CumulativeSum(x, over), 1), Holds({7 - low}, 1e-6));
    Backward(ReduceMax(x, over));
    EXPECT_THAT(Last(x.grad(), 2), Holds({0, 1}));
    EXPECT_THAT(ReduceSum(x.grad()), Holds({1}));
  }

  template <class O>
  void CheckOrderStatistics(int64_t count, const O& over) const {
    const XTensor x = Steps(count);
    const int64_t third = count / 3;
    const auto n = static_cast<double>(count), low = static_cast<double>(third);
    EXPECT_THAT(ReduceQuantile(x, {0.3, 0.5, 1}, over), Holds({-1, 0, 3}));
    EXPECT_THAT(ReduceMedian(x, over, {.weights = Rectify(x)}), Holds({2}));
    EXPECT_THAT(TopK(x, 3, over).indices, Holds({n - 1, n - 3, n - 2}));
    const ModeResult mode = ReduceMode(x, over);
    EXPECT_THAT(mode.indices, Holds({low}));
    EXPECT_THAT(mode.counts, Holds({n - low - 3}));
  }

  static XTensor Last(const XTensor& x, int64_t rows) { return Slice(x, -rows, x.dim(0)); }
};

SHEAF_INSTANTIATE(Huge);

TEST_P(Huge, ADimensionFolds) { CheckFolds(kPast31Bits, 0); }
TEST_P(Huge, ABagFolds) { CheckFolds(kPast31Bits, Segments::FromLengths({kPast31Bits})); }
TEST_P(Huge, ADimensionHasOrderStatistics) { CheckOrderStatistics(kPast31Bits, 0); }

TEST_P(Huge, TheLastOfManyRowsIsReached) {
  constexpr int64_t kWidth = 16, kRows = kPast31Bits / kWidth + 1;
  const XTensor x = Reshape(Steps(kRows * kWidth), {kRows, kWidth});
  EXPECT_THAT(Last(ReduceSum(x, 1), 2), Holds({0, 7}));
  EXPECT_THAT(Last(ArgMax(x, 0), 1), Holds({kRows - 1}));
  EXPECT_THAT(Last(ReduceMode(x, 1).counts, 2), Holds({16, 13}));
  EXPECT_THAT(Last(ReduceQuantile(x, 0.9, 1), 2), Holds({0, 2}));
  EXPECT_THAT(Last(Sort(x, 1, {.descending = true}).indices, 1),
              Holds({15, 13, 14, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}));
}

TEST_P(Huge, KeysAreSplit) {
  const Segments bags = KeySplit(Cast(Steps(kPast31Bits) + 1, DataType::Int32), 5);
  EXPECT_THAT(bags.members(3), Holds({kPast31Bits - 3, kPast31Bits - 2}));
  EXPECT_THAT(ReduceMax(Steps(kPast31Bits), bags), Holds({-1, 0, -kInf, 2, 3}));
}

TEST_P(Huge, AFewKeysAreSplitIntoVeryManyBags) {
  constexpr int64_t kRows = 40000, kStep = 6700;
  const XTensor keys = (kRows - 1 - Range(kRows, device())) * kStep;
  const XTensor sums = ReduceSum(Range(kRows, device()), KeySplit(keys, int64_t{1} << 28));
  EXPECT_EQ(ValuesOf(Gather(sums, keys)), ValuesOf(Range(kRows)));
}

TEST_P(Huge, OneBagHasAHundredMillionRows) {
  constexpr int64_t kRows = 100'000'000;
  const Segments bag = Segments::FromLengths({kRows});
  CheckFolds(kRows, bag);
  CheckOrderStatistics(kRows, bag);
  EXPECT_THAT(Slice(Sort(Steps(kRows), bag, {.descending = true}).indices, 0, 2),
              Holds({kRows - 1, kRows - 3}));
}

TEST_P(Huge, ThereAreTenMillionBags) {
  // Bag k holds k, k and k + 3, which lie ten million rows apart.
  constexpr int64_t kBags = 10'000'000;
  const XTensor keys = Range(kBags, device()), k = Cast(keys, DataType::Float64);
  const Segments bags = KeySplit(Concatenate({keys, keys, keys}), kBags);
  const XTensor x = Concatenate({k, k, k + 3});
  const auto error = [](const XTensor& a, const XTensor& b) {
    return ReduceMax(Abs(Cast(a, DataType::Float64) - b)).Item<double>();
  };
  EXPECT_EQ(error(ReduceSum(x, bags), 3 * k + 3), 0);
  EXPECT_EQ(error(ArgMax(x, bags), k + 2 * kBags), 0);
  EXPECT_LT(error(ReduceVariance(x, bags), 0 * k + 2), 1e-6);
  EXPECT_LT(error(ReduceLogSumExp(x, bags), k + std::log(2 + std::exp(3))), 1e-6);
  EXPECT_LT(error(Last(Softmax(x, bags), kBags), 0 * k + 1 / (1 + 2 * std::exp(-3))), 1e-6);
  EXPECT_EQ(error(Last(CumulativeSum(x, bags), kBags), 3 * k + 3), 0);
  EXPECT_EQ(error(ReduceMode(x, bags).values, k), 0);
  EXPECT_EQ(error(ReduceQuantile(x, 0.75, bags), k + 1.5), 0);
  EXPECT_EQ(error(Squeeze(TopK(x, 1, bags).values, 1), k + 3), 0);
  EXPECT_EQ(error(Sort(x, bags, {.descending = true}).values, Concatenate({k + 3, k, k})), 0);
}

}  // namespace
}  // namespace sheaf::test

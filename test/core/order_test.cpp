// Worked values of order statistics, and what they refuse.
#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(OrderStatistic);

/// The value, the index and the count of a vector's mode.
std::vector<double> ModeOf(const XTensor& x) {
  const auto [value, index, count] = ReduceMode(x);
  return {ValuesOf(value)[0], ValuesOf(index)[0], ValuesOf(count)[0]};
}

TEST_P(OrderStatistic, TheModeIsTheSmallestOfTheMostFrequent) {
  using testing::ElementsAre;
  EXPECT_THAT(ModeOf(Vector({1, 2, 3, 3, 2})), ElementsAre(2, 1, 2));
  EXPECT_THAT(ModeOf(Vector({1, kNaN, 1, kNaN, 1, 2, 2})), ElementsAre(1, 0, 3));
  EXPECT_THAT(ModeOf(Vector({kNaN, -kNaN, kNaN, 1, 1})), ElementsAre(testing::IsNan(), 0, 3));
  EXPECT_THAT(ModeOf(Vector({-1, 0.0F, -0.0F})), ElementsAre(0, 1, 2));
  EXPECT_THAT(ModeOf(Vector({})), ElementsAre(testing::IsNan(), -1, 0));
  EXPECT_THAT(ModeOf(Vector<int64_t>({})), ElementsAre(0, -1, 0));
  EXPECT_THAT(ModeOf(Vector<bool>({false, true, true})), ElementsAre(1, 1, 2));
  EXPECT_EQ(ReduceMode(Vector<int64_t>({INT64_MIN, INT64_MAX, INT64_MAX})).values.Item<int64_t>(),
            INT64_MAX);
  const ModeResult alone = ReduceMode(Reshape(Vector({4, 5, 6}), {3, 1}), 1);
  EXPECT_THAT(alone.values, Holds({4, 5, 6}));
  EXPECT_THAT(alone.indices, Holds({0, 0, 0}));
}

TEST_P(OrderStatistic, TheModeIsRightFromFewKindsOfValueToAllDistinct) {
  std::mt19937_64 random(1);
  for (const int64_t length : {65, 100, 700, 4096, 30000}) {
    for (int64_t kinds = 1; kinds < 4 * length * length; kinds *= 3) {
      std::vector<int64_t> values(length);
      std::map<int64_t, int64_t> counts;
      for (int64_t& value : values)
        ++counts[value = static_cast<int64_t>(random() % kinds) - kinds / 2];
      const auto [mode, most] =
          *std::ranges::max_element(counts, {}, [](auto kind) { return kind.second; });
      const int64_t first = std::ranges::find(values, mode) - values.begin();
      for (const DataType dtype : {DataType::Int32, DataType::Float64}) {
        EXPECT_THAT(ModeOf(Cast(Vector(values), dtype)), testing::ElementsAre(mode, first, most))
            << length << " values of " << kinds << " kinds";
      }
    }
  }
}

TEST_P(OrderStatistic, EvenlySpacedValuesSortStably) {
  for (const int32_t period : {1 << 13, 1 << 16}) {
    // Each value twice, and then one of them a third time.
    std::vector<int32_t> values(2 * period + 1, 77);
    for (int32_t i = 0; i < 2 * period; ++i) values[i] = 3 * i % period;
    std::vector<int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return values[i]; });
    EXPECT_TRUE(Sort(Vector(values)).indices.ToVector<int64_t>() == order);
    EXPECT_THAT(ReduceMode(Vector(values)).values, Holds({77}));
  }
}

TEST_P(OrderStatistic, LongSlicesSortWhicheverOfTheirBytesVary) {
  std::mt19937_64 random(3);
  constexpr int64_t kLength = 9001;
  for (const uint64_t bits : {0x0ULL, 0x3fULL, 0x700ULL, 0x30007ULL, 0x3000003000100ULL,
                              0x8100000000000000ULL, 0x8101010101010101ULL}) {
    std::vector<int64_t> values(2 * kLength), order, distinct, modes;
    // The bytes that stay the same differ from slice to slice, and one key alone has a third byte.
    for (int64_t i = 0; i < 2 * kLength; ++i)
      values[i] = static_cast<int64_t>((random() & bits) ^ (i < kLength ? 0 : 0x1122334455667788));
    if (bits == 0x3f) values.back() ^= 0x10000;
    for (const auto slice : {values.begin(), values.begin() + kLength}) {
      std::multimap<int64_t, int64_t> places;
      std::map<int64_t, int64_t> counts;
      for (int64_t i = 0; i < kLength; ++i) {
        places.emplace(slice[i], i);
        ++counts[slice[i]];
      }
      for (const auto& entry : places) order.push_back(entry.second);
      distinct.push_back(std::ssize(counts));
      modes.push_back(std::ranges::max_element(counts, {}, [](const auto& each) {
                        return each.second;
                      })->first);
    }
    const XTensor x = Reshape(Vector(values), {2, kLength});
    ASSERT_EQ(Sort(x, 1).indices.ToVector<int64_t>(), order) << bits;
    EXPECT_EQ(CountDistinct(x, 1).ToVector<int64_t>(), distinct) << bits;
    EXPECT_EQ(ReduceMode(x, 1).values.ToVector<int64_t>(), modes) << bits;
    const XTensor ranks = Cast(Rank(x, 1, {.method = RankMethod::Ordinal}), DataType::Int64);
    EXPECT_EQ(TakeAlong(Sort(x, 1).values, ranks - 1, 1).ToVector<int64_t>(), values) << bits;
  }
}

TEST_P(OrderStatistic, TheModeTakesAnyNumberOfSlices) {
  for (const Shape& shape : {Shape{65537, 50}, Shape{3, 1025}, Shape{3, 2049}}) {
    // All the values differ, but that the last of each row repeats its eighth.
    std::vector<float> values(shape.size());
    std::vector<double> modes;
    for (int64_t i = 0; i < shape.size(); ++i) {
      const bool last = (i + 1) % shape[1] == 0;
      values[i] = static_cast<float>(last ? i - shape[1] + 8 : i);
      if (last) modes.push_back(values[i]);
    }
    const ModeResult mode = ReduceMode(FromVector(values, shape, device()), 1);
    EXPECT_EQ(ValuesOf(mode.values), modes);
    EXPECT_EQ(ValuesOf(mode.indices), std::vector<double>(shape[0], 7));
    EXPECT_EQ(ValuesOf(mode.counts), std::vector<double>(shape[0], 2));
  }
}

TEST_P(OrderStatistic, QuantilesMatchWorkedValues) {
  EXPECT_THAT(ReduceMedian(Vector({0, 0, 1, 2})), Holds({0.5}));
  EXPECT_THAT(ReduceMedian(Reshape(Vector({1, 10, 2, 30, 9, 20}), {3, 2}), 0), Holds({2, 20}));
  const XTensor x = Vector({20, 15, 50, 40, 35});
  EXPECT_THAT(ReduceQuantile(x, {0.1, 0.2, 0.4}), Holds({17, 19, 29}));
  EXPECT_THAT(ReduceQuantile(x, {0.1, 0.2, 0.4, 1}, {.method = QuantileMethod::Weibull}),
              Holds({15, 16, 26, 50}));
  EXPECT_EQ(ReduceQuantile(x, {0.5}, 0).shape(), Shape({1}));
  EXPECT_EQ(ReduceQuantile(x, 0.5, 0).shape(), Shape());
}

TEST_P(OrderStatistic, InterpolationSurvivesInfinitiesAndHugeValues) {
  const XTensor x = Vector({4, 5, kInf, kInf, kInf, -3e38F, 3e38F});
  EXPECT_THAT(ReduceMedian(x, Segments::FromLengths({3, 2, 2})), Holds({5, kInf, 0}));
  EXPECT_THAT(ReduceMedian(Vector<double>({-1.5e308, 1.5e308})), Holds({0}));
}

TEST_P(OrderStatistic, WeightedQuantilesMatchWorkedValues) {
  EXPECT_THAT(ReduceMedian(Vector({0, 0, 1, 2}), {.weights = Ones({4}, device())}), Holds({0}));
  EXPECT_THAT(ReduceQuantile(Vector({1, 2, 3, 4, 5, 2, 4, 5, 3, 1}), {0, 0.5, 1},
                             Segments::FromLengths({5, 5}), {.weights = Ones({10}, device())}),
              Holds({1, 1, 3, 3, 5, 5}));
  EXPECT_THAT(ReduceMedian(Vector({1, 2, 3, 4}), {.weights = Vector({1, 1, 1, 5})}), Holds({4}));
  const XTensor steps = Expand(Range(32, device(), DataType::Float32),
                               Segments::FromLengths(std::vector<int64_t>(32, 1 << 20)));
  EXPECT_THAT(ReduceMedian(steps, {.weights = Ones({1 << 25}, device())}), Holds({15}));
}

TEST_P(OrderStatistic, OddWeightsMeanTheSameAtEveryLength) {
  for (const int64_t length : {3, 50, 500, 140000}) {
    SCOPED_TRACE(length);
    // The values 0, 1 and 2 get these weights, and all the later ones get 0.
    const auto quantiles = [&](std::vector<float> weights) {
      weights.resize(length);
      return ReduceQuantile(Range(length, device(), DataType::Float32), {0, 0.5, 1},
                            {.empty = -7, .weights = Vector(weights)});
    };
    EXPECT_THAT(quantiles({0, 0, 1}), Holds({2, 2, 2}));
    EXPECT_THAT(quantiles({0, 1e-30F, 1}), Holds({1, 2, 2}));
    EXPECT_THAT(quantiles({1, 1e-30F, 0}), Holds({0, 0, 1}));
    EXPECT_THAT(quantiles({3e38F, 3e38F, 3e38F}), Holds({0, 1, 2}));
    EXPECT_THAT(quantiles({1e-45F, 1e-45F, 4e-45F}), Holds({0, 2, 2}));
    EXPECT_THAT(quantiles({16777216, 1, 16777216}), Holds({0, 1, 2}));
    EXPECT_THAT(quantiles({0, 0, 0}), Holds({-7, -7, -7}));
    for (const float bad : {-1.0F, kInf, kNaN})
      EXPECT_THAT(quantiles({1, bad, 1}), Holds({kNaN, kNaN, kNaN}));
  }
}

TEST_P(OrderStatistic, GradientsGoToEqualValuesByPosition) {
  const XTensor x = Leaf({5, 5, 5, 5, 5});
  Backward(ReduceSum(ReduceQuantile(x, {0.25, 0.3125})));
  EXPECT_THAT(x.grad(), Holds({0, 1.75, 0.25, 0, 0}));
  const XTensor y = Leaf({1, kNaN, 0, kNaN});
  Backward(ReduceMedian(y));
  EXPECT_THAT(y.grad(), Holds({0, 1, 0, 0}));
}

TEST_P(OrderStatistic, NaNSortsAboveInfinity) {
  const XTensor x = Vector({kInf, -kNaN, 0.0F, -0.0F, kNaN, -kInf});
  EXPECT_THAT(Sort(x).indices, Holds({5, 2, 3, 0, 1, 4}));
  EXPECT_THAT(TopK(x, 7).indices, Holds({1, 4, 0, 2, 3, 5, -1}));
  EXPECT_EQ(TopK(x, 0).values.shape(), Shape({0}));
}

TEST_P(OrderStatistic, ReduceSegmentedChoosesAtRunTime) {
  using enum Reduction;
  const XTensor x = Vector({1, 1, 4, 6});
  for (const auto& [reduction, value] :
       std::vector<std::pair<Reduction, double>>{{Sum, 12},
                                                 {Mean, 3},
                                                 {Max, 6},
                                                 {Min, 1},
                                                 {Variance, 4.5},
                                                 {Std, 2.1213203},
                                                 {LogSumExp, 6.1387277},
                                                 {Median, 2.5},
                                                 {Mode, 1}}) {
    EXPECT_THAT(ReduceSegmented(x, Segments::FromLengths({4, 0}), reduction, {.empty = 9}),
                Holds({value, 9}, 1e-6));
  }
}

TEST_P(OrderStatistic, RefusesWhatItCannotHonour) {
  const XTensor x = Vector({1, 2});
  EXPECT_REFUSED(ReduceQuantile(x, 1.5), "the quantile 1.5");
  EXPECT_REFUSED(ReduceQuantile(x, {0.5, kNaN}), "the quantile nan");
  EXPECT_REFUSED(ReduceMedian(x, {.weights = Vector({1, 1, 1})}), "weights of shape [3]");
  EXPECT_REFUSED(ReduceMedian(x, {.weights = x, .method = QuantileMethod::Linear}), "InvertedCdf");
  EXPECT_REFUSED(ReduceMedian(Range(2, device())), "cannot interpolate Int64");
  EXPECT_REFUSED(ReduceMode(x, {.weights = x}), "`weights`");
  EXPECT_REFUSED(TopK(x, -1), "k is -1");
  EXPECT_REFUSED(Sort(x, Segments::FromLists({{0}}, 2)), "exactly one bag");
}

TEST_P(OrderStatistic, BagsFromKeySplitAreReadWithoutACopy) {
  Generator generator(1);
  const XTensor x = Normal({40000, 32}, generator, device());
  const Segments bags =
      KeySplit(Cast(Uniform({40000}, generator, device()) * 99, DataType::Int32), 100);
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  ReduceMedian(x, bags);
  ReduceMode(x, bags);
  TopK(x, 2, bags);
  EXPECT_LT(MemoryUsageOf(device()).peak - before, x.size());  // A quarter of its bytes.
}

TEST_P(OrderStatistic, AQuantileForEachBagGetsTheSlopeBetweenItsNeighbours) {
  const XTensor x = Reshape(Vector({1, 0, 2, 10, 6, 40, 5, 5}), {4, 2});
  const Segments bags = Segments::FromLengths({3, 0, 1});
  const XTensor q = Leaf({0.75, 0.5, 0.25});
  const XTensor y = ReduceQuantile(x, q, bags, {.empty = 0});
  EXPECT_THAT(y, Holds({4, 25, 0, 0, 5, 5}));
  Backward(ReduceSum(y));
  EXPECT_THAT(q.grad(), Holds({2 * (4 + 30), 0, 0}));
  for (const QuantileMethod method : {QuantileMethod::Linear, QuantileMethod::Weibull}) {
    const auto quantiles = [&](const std::vector<XTensor>& in) {
      return ReduceQuantile(in[0], in[1], 0, {.method = method});
    };
    const XTensor values = Reshape(Vector<double>({1, 0, 2, 10, 6, 40, 5, 5}), {4, 2});
    EXPECT_EQ(
        GradCheck(quantiles, {values, Vector<double>({0.3, 0.7}).set_requires_grad(true)}).message,
        "");
  }
  EXPECT_REFUSED(ReduceQuantile(x, Vector({0, 1.5, 0}), bags), "1.5 at position 1 is not between");
  EXPECT_REFUSED(ReduceQuantile(x, Vector({0, 0, kNaN}), bags), "nan at position 2");
  EXPECT_REFUSED(ReduceQuantile(x, Vector({0, 1}), bags),
                 "[2] do not match a result of shape [3, 2]");
}

}  // namespace
}  // namespace sheaf::test

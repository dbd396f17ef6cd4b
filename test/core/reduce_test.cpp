// Worked values on which libraries have been wrong, and what reductions refuse.
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Reduce);

TEST_P(Reduce, MinIsNotMax) {
  const XTensor least = ReduceMin(Leaf({3, 1, 2}));
  EXPECT_THAT(least, Holds({1}));
  EXPECT_EQ(least.link()->name(), "ReduceMin");
}

TEST_P(Reduce, MaxOfNegativeBagsDoesNotStartFromZero) {
  const XTensor x = Leaf({-0.1F, -0.3F, -0.2F});
  const Segments bags = Segments::FromLengths({2, 1});
  EXPECT_THAT(ReduceMax(x, bags), Holds({-0.1, -0.2}));
  EXPECT_THAT(ArgMax(x, bags), Holds({0, 2}));
  Backward(ReduceSum(ReduceMax(x, bags)));
  EXPECT_THAT(x.grad(), Holds({1, 0, 1}));
}

TEST_P(Reduce, InfiniteExtremesHaveIndices) {
  const XTensor x = Vector({1, 5, -kInf, -kInf});
  const Segments bags = Segments::FromLengths({2, 2});
  EXPECT_THAT(ReduceMax(x, bags), Holds({5, -kInf}));
  EXPECT_THAT(ArgMax(x, bags), Holds({1, 2}));
  OnEachTarget([&] {
    for (const int64_t length : {10, 100000}) {
      EXPECT_THAT(ReduceMin(Full({length}, kInf, device())), Holds({kInf}));
      EXPECT_THAT(ArgMin(Full({length}, kInf, device())), Holds({0}));
      EXPECT_THAT(ArgMin(Full({length + 3}, kInf, device()), Segments::FromLengths({3, length})),
                  Holds({0, 3}));
      EXPECT_THAT(ArgMin(Full({length, 3}, kInf, device()), 0), Holds({0, 0, 0}));
    }
  });
}

TEST_P(Reduce, NaNWinsFromEveryPosition) {
  OnEachTarget([&] {
    for (int at = 0; at < 67; ++at) {
      std::vector<float> values(67);
      std::iota(values.begin(), values.end(), 1);
      values[at] = kNaN;
      const XTensor x = Vector(values);
      EXPECT_THAT(ReduceMax(x), Holds({kNaN}));
      EXPECT_THAT(ReduceMin(x, Segments::FromLengths({67})), Holds({kNaN}));
      EXPECT_EQ(ArgMax(x).Item<int64_t>(), at);
      EXPECT_EQ(ArgMin(x).Item<int64_t>(), at);
      const Segments twice = Segments::FromLengths({67, 67});
      EXPECT_THAT(ReduceMax(Concatenate({x, x}), twice), Holds({kNaN, kNaN}));
      EXPECT_THAT(ArgMax(Concatenate({x, x}), twice), Holds({at + 0.0, at + 67.0}));
    }
  });
}

TEST_P(Reduce, ShortSlicesOfEveryLengthStayApart) {
  constexpr int kSlices = 53;
  for (int length = 1; length <= 33; ++length) {
    // Each slice is a rotated ramp, above all of the slices before it.
    std::vector<float> values;
    std::vector<double> sums(kSlices);
    std::vector<double> peaks_at(kSlices);
    for (int slice = 0; slice < kSlices; ++slice) {
      for (int i = 0; i < length; ++i) {
        values.push_back(static_cast<float>(100 * slice + (slice + i) % length));
        sums[slice] += values.back();
      }
      peaks_at[slice] = length - 1 - slice % length;
    }
    for (const DataType dtype : {DataType::Float32, DataType::Float64, DataType::Int32}) {
      const XTensor x = Cast(Reshape(Vector(values), {kSlices, length}), dtype);
      OnEachTarget([&] {
        EXPECT_THAT(ReduceSum(x, 1), Holds(sums)) << length;
        EXPECT_THAT(ArgMax(x, 1), Holds(peaks_at)) << length;
      });
    }
  }
}

TEST_P(Reduce, PartOfAVectorIsReadAtTheEndOfMemory) {
  const size_t page = getpagesize();
  void* const pages =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* const end = static_cast<char*>(pages) + page;
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  OnEachTarget([&] {
    for (int64_t count = 1; count < 20; ++count) {
      const XTensor x = To(Wrap(reinterpret_cast<float*>(end) - count, {count}), device());
      const XTensor flags = To(Wrap(reinterpret_cast<bool*>(end) - count, {count}), device());
      x *= 2;
      EXPECT_THAT(ReduceSum(x) + ReduceSum(ReduceMax(Unsqueeze(x, 0), 0)), Holds({0}));
      EXPECT_THAT(ReduceSum(flags), Holds({0}));
    }
  });
  munmap(pages, 2 * page);
}

TEST_P(Reduce, TiesSendTheGradientToTheFirst) {
  const XTensor x = Leaf({3, 3, 1});
  Backward(ReduceMax(x), Full({}, -1, device()));
  EXPECT_THAT(x.grad(), Holds({-1, 0, 0}));
  EXPECT_THAT(ArgMax(Vector({-0.0F, 0.0F})), Holds({0}));
}

TEST_P(Reduce, EmptyBagsHaveDefaultsAndSpoilNoGradient) {
  const XTensor x = Leaf({1, 3});
  EXPECT_THAT(ReduceSum(Vector({1, 1}), Segments::FromLengths({0, 2, 0})), Holds({0, 2, 0}));
  const Segments bags = Segments::FromLengths({1, 0, 1});
  EXPECT_THAT(ReduceMean(x, bags), Holds({1, kNaN, 3}));
  EXPECT_THAT(ReduceMean(x, bags, {.empty = 0}), Holds({1, 0, 3}));
  EXPECT_THAT(ReduceSum(x, bags, {.empty = 0.5}), Holds({1, 0.5, 3}));
  Backward(ReduceMean(x, bags), Vector({1, kNaN, 1}));
  EXPECT_THAT(x.grad(), Holds({1, 1}));
}

TEST_P(Reduce, WeightsThatTotalZeroMakeAMeanEmpty) {
  const XTensor x = Leaf({1, 2, 3});
  const XTensor weights = Leaf({0, 0, 2});
  const Segments bags = Segments::FromLengths({2, 1});
  EXPECT_THAT(ReduceMean(x, bags, {.empty = 7, .weights = weights}), Holds({7, 3}));
  Backward(ReduceSum(ReduceMean(x, bags, {.weights = weights})));
  EXPECT_THAT(x.grad(), Holds({0, 0, 1}));
  EXPECT_THAT(weights.grad(), Holds({0, 0, 0}));
}

TEST_P(Reduce, AVectorOfWeightsRunsAlongWhatIsReduced) {
  const XTensor x = Reshape(Vector({1, 2, 3, 4}), {2, 2});
  const XTensor weights = Leaf({10, 1});
  EXPECT_THAT(ReduceSum(x, 0, {.weights = weights}), Holds({13, 24}));
  EXPECT_THAT(ReduceSum(x, 1, {.weights = weights}), Holds({12, 34}));
  EXPECT_THAT(ReduceSum(x, {.weights = Vector({1, 0, 0, 2})}), Holds({9}));
  Backward(ReduceSum(ReduceSum(x, 0, {.weights = weights})));
  EXPECT_THAT(weights.grad(), Holds({3, 7}));
}

TEST_P(Reduce, ARepeatedRowCountsEachTime) {
  const XTensor x = Leaf({10, 20, 30});
  const XTensor sum = ReduceSum(x, Segments::FromLists({{0, 1, 0}}, 3));
  EXPECT_THAT(sum, Holds({40}));
  Backward(sum);
  EXPECT_THAT(x.grad(), Holds({2, 1, 0}));
}

TEST_P(Reduce, LongSumsDoNotStall) {
  constexpr int64_t kLength = 1 << 25;
  EXPECT_THAT(ReduceSum(Ones({1, kLength}, device()), 1), Holds({33554432}));
  EXPECT_THAT(ReduceSum(Ones({kLength, 2}, device()), 0), Holds({33554432, 33554432}));
  EXPECT_THAT(ReduceSum(Ones({kLength}, device()), Segments::FromLengths({kLength})),
              Holds({33554432}));
  EXPECT_THAT(ReduceMean(Full({kLength}, 0.1, device())), Holds({0.1}, 4e-6));
}

TEST_P(Reduce, MeansAndNormsNeitherOverflowNorUnderflow) {
  OnEachTarget([&] {
    const XTensor huge = Full({3}, 3e38, device());
    EXPECT_THAT(ReduceMean(huge), Holds({3e38}));
    EXPECT_THAT(ReduceMean(huge, Segments::FromLengths({3})), Holds({3e38}));
    EXPECT_THAT(ReduceMean(huge, {.weights = huge}), Holds({3e38}, 1e-6));
    EXPECT_THAT(ReduceMean(Vector<double>({1.5e308, 1.5e308})), Holds({1.5e308}));
    EXPECT_THAT(ReduceMean(Full({1000}, 1e-37, device())), Holds({1e-37}, 1e-5));
    EXPECT_THAT(ReduceNorm(Vector({3e30F, 4e30F})), Holds({5e30}, 1e-6));
    EXPECT_THAT(ReduceNorm(Vector({3e-30F, 4e-30F})), Holds({5e-30}, 1e-6));
  });
}

TEST_P(Reduce, AWeightedMeanHasItsGradientWhenTheTotalWeightOverflows) {
  const XTensor x = Leaf({0, 0x1p127F});
  const XTensor weights = Leaf({0x1p127F, 0x1p127F});
  Backward(ReduceMean(x, {.weights = weights}));
  EXPECT_THAT(x.grad(), Holds({0.5, 0.5}));
  EXPECT_THAT(weights.grad(), Holds({-0.25, 0.25}));
}

TEST_P(Reduce, VarianceSurvivesALargeOffset) {
  OnEachTarget([&] {
    const XTensor x = Leaf({1000001, 1000002, 1000003});
    EXPECT_THAT(ReduceVariance(x), Holds({2.0 / 3}));
    EXPECT_THAT(ReduceVariance(x, Segments::FromLengths({3})), Holds({2.0 / 3}));
    Backward(ReduceVariance(x));
    EXPECT_THAT(x.grad(), Holds({-2.0 / 3, 0, 2.0 / 3}));
    EXPECT_THAT(ReduceVariance(Full({5000}, 3e38, device())), Holds({0}));
  });
}

TEST_P(Reduce, ADeviationOrNormOfZeroHasGradientZero) {
  const XTensor x = Leaf({1, 1, 1, 5});
  const XTensor deviation = ReduceStd(x, Segments::FromLengths({3, 1}));
  EXPECT_THAT(deviation, Holds({0, 0}));
  const XTensor along = ReduceStd(Slice(x, 0, 3), 0);
  EXPECT_THAT(along, Holds({0}));
  Backward(ReduceSum(deviation) + along + ReduceNorm(x * 0) + ReduceNorm(x * 0, {.p = 0.5}));
  EXPECT_THAT(x.grad(), Holds({0, 0, 0, 0}));
}

TEST_P(Reduce, LogSumExpHandlesLargeAndInfiniteValues) {
  OnEachTarget([&] {
    const XTensor x = Leaf({1000, 1000, -kInf, -kInf, kInf, 1});
    const XTensor y = ReduceLogSumExp(x, Segments::FromLengths({2, 2, 2}));
    EXPECT_THAT(y, Holds({1000.6931, -kInf, kInf}, 1e-7));
    EXPECT_THAT(ReduceLogSumExp(Reshape(x, {3, 2}), 1), Holds({1000.6931, -kInf, kInf}, 1e-7));
    Backward(y, Ones({3}, device()));
    EXPECT_THAT(x.grad(), Holds({0.5, 0.5, 0, 0, 0, 0}));
  });
}

TEST_P(Reduce, LogSumExpIsAccurateAtEveryGap) {
  std::vector<float> pairs;
  std::vector<double> expected;
  for (int step = 0; step < 5000; ++step) {
    const float gap = static_cast<float>(step) / 64;
    pairs.insert(pairs.end(), {1, 1 - gap});
    expected.push_back(1 + std::log1p(std::exp(-double{gap})));
  }
  OnEachTarget([&] {
    EXPECT_THAT(ReduceLogSumExp(Reshape(Vector(pairs), {-1, 2}), 1), Holds(expected, 5e-7));
  });
}

TEST_P(Reduce, SoftmaxOfAMaskedBagIsZero) {
  const XTensor x = Leaf({-kInf, -kInf, 1e30F, 1e30F, -kInf});
  const XTensor y = Softmax(x, Segments::FromLengths({2, 3}));
  EXPECT_THAT(y, Holds({0, 0, 0.5, 0.5, 0}));
  Backward(y, Vector({1, 2, 4, 0, 9}));
  EXPECT_THAT(x.grad(), Holds({0, 0, 1, -1, 0}));
}

TEST_P(Reduce, ADimensionOfLengthOneGivesTheInput) {
  const XTensor x = Reshape(Range(524281, device(), DataType::Float32), {1, -1});
  EXPECT_EQ(ReduceSum(x, 0).ToVector<float>(), x.ToVector<float>());
}

TEST_P(Reduce, IntegersAndBoolsSumInInt64) {
  EXPECT_EQ(ReduceSum(Vector<int32_t>({INT32_MAX, INT32_MAX})).Item<int64_t>(), 4294967294);
  EXPECT_EQ(ReduceMax(Vector<int64_t>({INT64_MAX - 1, 0})).Item<int64_t>(), INT64_MAX - 1);
  EXPECT_EQ(ReduceMax(Vector<int64_t>({}), {.empty = INT64_MAX - 1}).Item<int64_t>(),
            INT64_MAX - 1);
  const XTensor flags = Vector<bool>({true, false, true});
  EXPECT_EQ(ReduceSum(flags).Item<int64_t>(), 2);
  EXPECT_THAT(ReduceMin(flags, Segments::FromLengths({2, 0, 1})).ToVector<bool>(),
              testing::ElementsAre(false, true, true));
}

TEST_P(Reduce, BoolAndInt32AreReadInPlace) {
  constexpr int64_t kSize = 1 << 20;
  const XTensor flags = Greater(Range(kSize, device()), 1000);
  const XTensor numbers = Cast(flags, DataType::Int32);
  const auto check = [&](const std::function<XTensor()>& reduce, double wanted) {
    ResetPeakMemory(device());
    const int64_t before = MemoryUsageOf(device()).in_use;
    const XTensor result = reduce();
    EXPECT_LT(MemoryUsageOf(device()).peak - before - 8 * result.size(), kSize / 4);
    EXPECT_THAT(ReduceMax(result), Holds({wanted}));
  };
  for (const XTensor& x : {flags, numbers}) {
    check([&] { return ArgMax(x); }, 1001);
    check([&] { return ArgMin(x); }, 0);
    check([&] { return ReduceMax(x); }, 1);
    check([&] { return ReduceMin(x); }, 0);
    check([&] { return ReduceSum(x); }, kSize - 1001);
    check([&] { return ReduceProduct(Slice(x, 1001, kSize)); }, 1);
    check([&] { return CumulativeSum(x); }, kSize - 1001);
  }
}

TEST_P(Reduce, RefusesWhatItCannotHonour) {
  const XTensor x = Zeros({4, 2}, device());
  const XTensor integers = Range(4, device());
  const Segments bags = Segments::FromLengths({3, 1});
  EXPECT_EQ(ErrorOf([&] { ReduceMax(x, 3); }),
            "ReduceMax: dimension 3 is out of range for shape [4, 2]");
  EXPECT_REFUSED(ReduceSum(x, int64_t{1} << 32), "dimension 4294967296");
  EXPECT_REFUSED(ReduceSum(x, Dims{}), "Dims is empty");
  EXPECT_REFUSED(ReduceSum(x, Dims({1, -1})), "dimension -1 is twice");
  EXPECT_REFUSED(ReduceSum(x, Segments::FromLengths({2, 1})), "for 3 rows, but shape [4, 2] has 4");
  EXPECT_REFUSED(ReduceSum(x, bags, {.keep_dim = true}), "keep_dim");
  EXPECT_REFUSED(ReduceSum(x, bags, {.weights = Ones({3}, device())}), "weights of shape [3]");
  EXPECT_REFUSED(ReduceSum(x, 0, {.weights = integers}), "Float32 and Int64");
  EXPECT_REFUSED(ReduceMax(x, bags, {.weights = x}),
                 "ReduceMax: does not take the option `weights`");
  EXPECT_REFUSED(ReduceSum(x, {.p = 1}), "`p`");
  EXPECT_REFUSED(ReduceMean(x, {.correction = 1}), "`correction`");
  EXPECT_REFUSED(ArgMax(x, {.empty = 0}), "`empty`");
  EXPECT_REFUSED(ReduceNorm(x, {.p = 0}), "p must be above 0, not 0");
  EXPECT_REFUSED(ReduceMean(integers), "ReduceMean: needs a floating-point tensor, not Int64");
  EXPECT_REFUSED(ReduceMax(integers, {.empty = 0.5}), "Int64 cannot hold the number 0.5");
  EXPECT_REFUSED(ReduceSum(XTensor()), "ReduceSum: the tensor is undefined");
  EXPECT_REFUSED(Softmax(x, Segments::FromLists({{0, 1, 2, 2}}, 4)), "exactly one bag");
  EXPECT_REFUSED(Expand(x, bags), "a row for each of 2 bags");
  EXPECT_REFUSED(Expand(Ones({2}, device()), Segments::FromLists({{0}, {0}}, 4)), "in two bags");
  EXPECT_REFUSED(Expand(Range(1, device()), Segments::FromLists({{0}}, 4)), "must be floats");
}

TEST_P(Reduce, SeveralRefusesWhatItCannotHonour) {
  using enum Reduction;
  const XTensor x = Vector({1, 2});
  EXPECT_REFUSED(ReduceSeveral(x, {}), "no reductions");
  EXPECT_REFUSED(ReduceSeveral(x, {Sum, Mode}), "reduction 1 is not Sum");
  EXPECT_REFUSED(ReduceSeveral(x, {Max, Sum, Max}), "reductions 0 and 2 are the same");
  EXPECT_REFUSED(ReduceSeveral(x, {Sum}, {.correction = 1}), "needs Variance or Std");
  EXPECT_REFUSED(ReduceSeveral(x, {Sum}, {.keep_dim = true}), "`keep_dim`");
  EXPECT_REFUSED(ReduceSeveral(Range(2, device()), {Sum}), "not Int64");
  EXPECT_THAT(ReduceSeveral(Vector({}), {Sum, Min, Std}, {.empty = 7}), Holds({7, 7, 7}));
}

template <class X>
constexpr bool kMisleadingCallCompiles = requires(X x) {
  ReduceSum(x, {0});
}
|| requires(X x) { ReduceSum(x, {0, 1}); }
|| requires(X x) { ReduceSum(x, true); }
|| requires(X x) { ReduceSum(x, 0.5); }
|| requires(X x) { ReduceSum(x, 1, true); }
|| requires(X x) { ReduceSum(x, 1, {1}); }
|| requires(X x) { ReduceSum(x, x); }
|| requires(X x) { Softmax(x, {1}); }
|| requires(X x) { ReduceSeveral(x, {Reduction::Sum}, {0}); }
|| requires(X x) { ReduceSeveral(x, {0, 1}); }
|| requires(X x) { Segments::FromEdges(x, x, 3); };
template <class X>
constexpr bool kPlainCallCompiles = requires(X x) {
  ReduceSum(x, 1, {true});
};
static_assert(!kMisleadingCallCompiles<XTensor> && kPlainCallCompiles<XTensor>);

// GCC 13 once reordered the overlapping stores of such rows.
TEST_P(Reduce, ABagAfterAnEmptyOneKeepsAllItsColumns) {
  OnEachTarget([&] {
    for (const DataType dtype : {DataType::Float32, DataType::Float64}) {
      for (int64_t width = 1; width <= 33; ++width) {
        const Segments bags = KeySplit(Vector<int64_t>({1}), 3);
        std::vector<double> wanted(3 * width);
        std::fill_n(wanted.begin() + width, width, 1);
        EXPECT_THAT(ReduceSum(Ones({1, width}, device(), dtype), bags), Holds(wanted)) << width;
      }
    }
  });
}

TEST_P(Reduce, WhatKeepsAMatrixsShapeMustBeToldWhatToWorkOver) {
  const XTensor x = Reshape(Vector({4, 3, 2, 1}), {2, 2});
  const char* const advice = "in shape [2, 2]: -1 for each row, or Dims{0, 1} for all";
  EXPECT_REFUSED(Sort(x), advice);
  EXPECT_REFUSED(TopK(x, 1), advice);
  EXPECT_REFUSED(Softmax(x), advice);
  EXPECT_REFUSED(LogSoftmax(x, {.skip_nan = true}), advice);
  EXPECT_REFUSED(CumulativeSum(x), advice);
  EXPECT_REFUSED(CumulativeLogSumExp(x), advice);
  EXPECT_THAT(Sort(x, -1).values, Holds({3, 4, 1, 2}));
  EXPECT_THAT(Sort(x, Dims{0, 1}).values, Holds({1, 2, 3, 4}));
  EXPECT_THAT(Sort(Reshape(x, {4})).values, Holds({1, 2, 3, 4}));
}

}  // namespace
}  // namespace sheaf::test

// Grouping by columns, skipped keys, ranges, windows and ranks, where the table does not reach.
#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "support/testing.h"

namespace sheaf::test {
namespace {

using testing::ElementsAre;
using Integers = std::vector<int64_t>;

SHEAF_ON_BOTH_DEVICES(Statistics);

TEST_P(Statistics, GroupByNumbersManyIdsInEachOfItsWays) {
  std::mt19937_64 random(1);
  // Marked, guessed in bytes and in words, guessed in vain, hashed, hashed again for its rare ids,
  // by parts with and without repeats, and sorted, as one id crowds its part.
  const std::vector<std::tuple<int, int64_t, int>> ways = {
      {19, 50000, 0}, {64, 3, 0},      {40, 300, 0}, {40, 300, 100000}, {64, 40000, 0},
      {40, 5, 8},     {64, 900000, 0}, {64, 1, 1},   {64, 1, -9}};
  for (const auto& [bits, kinds, rare] : ways) {
    Integers pool(kinds), ids(530000);
    const auto draw = [&, shift = 64 - bits] { return static_cast<int64_t>(random()) >> shift; };
    std::ranges::generate(pool, draw);
    if (bits == 64) pool[0] = INT64_MIN;
    for (int64_t& id : ids)
      id = rare != 0 && (random() % std::abs(rare) == 0) == (rare > 0) ? draw()
                                                                       : pool[random() % kinds];
    const auto [keys, bags] = GroupBy(Vector(ids));
    ASSERT_EQ(Expand(keys, bags).ToVector<int64_t>(), ids) << kinds;
    const Integers distinct = keys.ToVector<int64_t>();
    ASSERT_EQ(std::ranges::adjacent_find(distinct, std::greater_equal()), distinct.end());
    ASSERT_GT(ReduceMin(Lengths(bags, device())).Item<int64_t>(), 0);
  }
}

TEST_P(Statistics, GroupByTakesSeveralColumns) {
  const auto [keys, bags] =
      GroupBy({Vector<int64_t>({7, -2, 7, 7, -2}), Vector<int32_t>({1, 9, 0, 1, 9}),
               Vector<int32_t>({4, 4, 4, 4, 3})});
  EXPECT_THAT(keys, ElementsAre(Holds({-2, -2, 7, 7}), Holds({9, 9, 0, 1}), Holds({3, 4, 4, 4})));
  EXPECT_EQ(keys[1].dtype(), DataType::Int32);
  EXPECT_THAT(BagOfRows(bags, device()), Holds({3, 1, 2, 3, 0}));
  EXPECT_EQ(GroupBy({Vector<int32_t>({}), Vector<int32_t>({})}).bags.size(), 0);
  EXPECT_REFUSED(GroupBy({Vector<int32_t>({1}), Vector<int32_t>({})}), "have 1 and 0 rows");
  EXPECT_REFUSED(GroupBy(std::vector<XTensor>()), "no columns");
}

TEST_P(Statistics, ASkippedKeyPutsItsRowInNoBag) {
  const Segments bags = KeySplit(Vector<int32_t>({1, -1, 0, 1, -1}), 3, {.skip = -1});
  const XTensor x = Leaf({4, kNaN, 2, 1, 8});
  EXPECT_THAT(ReduceSum(x, bags), Holds({2, 5, 0}));
  EXPECT_THAT(Gradients(ReduceSum(ReduceSum(x, bags)), {x})[0], Holds({1, 0, 1, 1, 0}));
  EXPECT_THAT(Rank(x, bags), Holds({2, kNaN, 1, 1, kNaN}));
  EXPECT_THAT(KeySplit(Vector<int64_t>({5, 5}), 2, {.skip = 5}).lengths(), ElementsAre(0, 0));
  EXPECT_THAT(Softmax(Vector({3}), KeySplit(Vector<int32_t>({0}), 1, {.skip = -1})), Holds({1}));
  EXPECT_REFUSED(KeySplit(Vector<int32_t>({-1, -2}), 3, {.skip = -1}), "key -2 at position 1");
}

TEST_P(Statistics, RanksLeaveOutWhatTiesWithTheLastInteger) {
  using enum RankMethod;
  const XTensor x = Vector<int64_t>({INT64_MAX, 0, INT64_MAX, 5, INT64_MAX});
  const XTensor mask = Vector<bool>({false, false, true, true, true});
  const auto ranks = [&](RankMethod method) { return Rank(x, {.method = method, .mask = mask}); };
  EXPECT_THAT(ranks(Average), Holds({kNaN, kNaN, 2.5, 1, 2.5}));
  EXPECT_THAT(ranks(Min), Holds({kNaN, kNaN, 2, 1, 2}));
  EXPECT_THAT(ranks(Max), Holds({kNaN, kNaN, 3, 1, 3}));
  EXPECT_THAT(ranks(Dense), Holds({kNaN, kNaN, 2, 1, 2}));
  EXPECT_THAT(ranks(Ordinal), Holds({kNaN, kNaN, 2, 1, 3}));
  EXPECT_THAT(CountDistinct(x, {.mask = mask}), Holds({2}));
  EXPECT_THAT(CountDistinct(x, {.mask = Equal(x, 5)}), Holds({1}));
  EXPECT_REFUSED(Rank(Vector({1, 2, 3}), Segments::FromLists({{0}, {0}}, 3)), "in two bags");
}

TEST(ManyThreads, RankAndSortOneLongSliceAsOneThreadDoes) {
  Generator generator(1);
  const XTensor normal = Normal({140000}, generator, Device::Cpu(), DataType::Float64);
  const XTensor mask = Less(Uniform(normal.shape(), generator), 0.7);
  const XTensor ties = Cast(normal * 2, DataType::Int64);
  for (const XTensor& x : {Exp(normal * 9), Where(Less(ties, 0), ties, INT64_MAX), normal * 0}) {
    const auto results = [&](int threads) {
      const int before = ThreadCount();
      SetThreadCount(threads);
      std::vector<XTensor> all = {Cast(Sort(x).indices, DataType::Float64)};
      for (const RankMethod method : {RankMethod::Average, RankMethod::Dense, RankMethod::Ordinal})
        all.push_back(Where(mask, Rank(x, {.method = method, .mask = mask}), 0));
      SetThreadCount(before);
      return Stack(all).ToVector<double>();
    };
    EXPECT_TRUE(results(5) == results(1));
  }
}

TEST_P(Statistics, ReduceSeveralTakesMediansAndCounts) {
  using enum Reduction;
  const XTensor x = Leaf({1, kNaN, 4, 10, 7});
  const XTensor y = ReduceSeveral(x, {Count, Max, Median, Mean}, Segments::FromLengths({4, 0, 1}),
                                  {.empty = -1, .skip_nan = true});
  EXPECT_THAT(y, Holds({3, 10, 4, 5, 0, -1, -1, -1, 1, 7, 7, 7}));
  EXPECT_THAT(Gradients(ReduceSum(y), {x})[0], Holds({1 / 3.0, 0, 4 / 3.0, 4 / 3.0, 3}, 1e-6));
}

TEST_P(Statistics, RangesAreChecked) {
  const auto make = [&](const Integers& begins, const Integers& ends) {
    return Segments::FromRanges(Vector(begins), Vector(ends), 4);
  };
  EXPECT_THAT(make({1, 4}, {4, 4}).members(0), Holds({1, 2, 3}));
  EXPECT_THAT(ReduceMax(Vector({1, 2, 3, 4}), make({}, {})), Holds({}));
  EXPECT_REFUSED(make({0}, {5}), "end 5 at position 0");
  EXPECT_REFUSED(make({-1}, {2}), "begin -1 at position 0");
  EXPECT_REFUSED(make({0, 3}, {1, 2}), "bag 1 has the negative length -1");
  EXPECT_REFUSED(make({0}, {}), "1 begins, but 0 ends");
}

TEST_P(Statistics, RangesKeepTheirDigitsAndListNoMembers) {
  constexpr int64_t kRows = 40000;
  const XTensor ends = Range(kRows, device()) + 1;
  const Segments prefixes = Segments::FromRanges(Minimum(ends, 1), ends, kRows);
  std::vector<double> values(kRows, 1);
  values[0] = 1e30;
  const XTensor x = Vector(values).set_requires_grad(true);
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  const XTensor sums = ReduceSum(x, prefixes);
  EXPECT_EQ(ValuesOf(sums), ValuesOf(ends - 1));
  Backward(ReduceSum(sums + ReduceMax(x, prefixes, {.empty = 0})));
  EXPECT_THAT(Slice(x.grad(), 0, 3), Holds({0, 2 * (kRows - 1), kRows - 2}));
  // A list would take 160,000 bytes for each range.
  EXPECT_LT(MemoryUsageOf(device()).peak - before, kRows * 1500);
  const Segments all = Segments::FromRanges(Vector<int64_t>({0}), Vector<int64_t>({4}), 4);
  EXPECT_THAT(ReduceSum(Vector<double>({1e308, 1e308, -1e308, 0}), all), Holds({1e308}));
}

TEST_P(Statistics, WindowsAgreeWithAScanOfAllTheRows) {
  std::mt19937_64 random(2);
  const auto draw = [&](int64_t count, int64_t limit) {
    Integers all(count);
    for (int64_t& value : all) value = int64_t(random() % limit) - 3;
    return all;
  };
  for (const int64_t rows : {0, 1, 300}) {
    const Integers keys = draw(rows, 5), times = draw(rows, 30);
    const Integers at_keys = draw(50, 7), at_times = draw(50, 35);
    Integers by_time(rows);
    std::iota(by_time.begin(), by_time.end(), 0);
    std::ranges::stable_sort(by_time, {}, [&](int64_t row) { return times[row]; });
    for (const int64_t span : {0, 4, 100}) {
      const DataType dtype = span == 4 ? DataType::Float32 : DataType::Int64;
      const Segments windows = Windows(
          Vector(keys), Cast(Vector(times), dtype), Cast(Vector(at_keys), DataType::Int32),
          Cast(Vector(at_times), dtype), span < 100 ? WindowOptions{span} : WindowOptions{});
      const Integers sums = ReduceSum(Range(rows, device()), windows).ToVector<int64_t>();
      const Integers lasts = ReduceLast(Range(rows, device()), windows).ToVector<int64_t>();
      for (int64_t q = 0; q < 50; ++q) {
        Integers wanted = by_time;
        std::erase_if(wanted, [&](int64_t row) {
          return keys[row] != at_keys[q] || times[row] >= at_times[q] ||
                 times[row] < at_times[q] - span;
        });
        ASSERT_EQ(windows.members(q).ToVector<int64_t>(), wanted);
        ASSERT_EQ(sums[q], std::accumulate(wanted.begin(), wanted.end(), int64_t{0}));
        ASSERT_EQ(lasts[q], wanted.empty() ? 0 : wanted.back());
      }
    }
  }
  const XTensor zeros = Vector<int32_t>({0, 0});
  EXPECT_THAT(Windows(zeros, Vector({kNaN, 1}), zeros, Vector({kInf, kNaN})).lengths(),
              ElementsAre(1, 0));
  EXPECT_REFUSED(Windows(zeros, zeros, zeros, zeros, {.span = -1}), "span -1");
}

TEST_P(Statistics, FloorDivideAndSearchSortedAreNumPys) {
  EXPECT_THAT(
      FloorDivide(Vector<int32_t>({7, -7, 7, INT32_MIN, 5}), Vector<int32_t>({2, 2, -2, -1, 0})),
      Holds({3, -4, -4, INT32_MIN, 0}));
  EXPECT_THAT(FloorDivide(Vector<double>({1, -1, 1}), Vector<double>({0.1, kInf, 0})),
              Holds({9, -1, kInf}));
  const XTensor sorted = Vector({1, 2, kNaN}), values = Vector({kNaN, 2, kInf});
  EXPECT_THAT(SearchSorted(sorted, values), Holds({2, 1, 2}));
  EXPECT_THAT(SearchSorted(sorted, values, {.right = true}), Holds({3, 2, 2}));
  EXPECT_THAT(SearchSorted(Vector({}), values), Holds({0, 0, 0}));
}

TEST(Products, OneRowGetsTheBitsThatItHasAmongOthers) {
  Generator generator(1);
  for (const DataType dtype : {DataType::Float32, DataType::Float64}) {
    for (const auto& [inputs, outputs] : {std::pair(70, 33), {256, 256}, {531, 300}}) {
      const nn::Linear layer(inputs, outputs, generator);
      layer.CastTo(dtype);
      const XTensor x = Normal({7, inputs}, generator, Device::Cpu(), dtype);
      const XTensor alone = layer(Slice(x, 0, 1)), among = Slice(layer(x), 0, 1);
      // A BLAS makes no such promise.
      const double tolerance = About().find("products: AVX") == std::string::npos ? 1e-4 : 0;
      EXPECT_LE(ValuesOf(ReduceMax(Abs(alone - among)))[0], tolerance) << inputs;
    }
  }
}

TEST_P(Statistics, RandomIntegersAndPermutationsAreEvenAndTheSameOnEveryDevice) {
  Generator generator(1), twin(1);
  const XTensor dice = RandomIntegers({60000}, -2, 4, generator, device(), DataType::Int32);
  EXPECT_EQ(ValuesOf(dice), ValuesOf(RandomIntegers({60000}, -2, 4, twin)));
  EXPECT_THAT(Lengths(KeySplit(dice + 2, 6)), Holds(std::vector<double>(6, 10000), 0.04));
  const XTensor order = Permutation(5000, generator, device());
  EXPECT_EQ(ValuesOf(order), ValuesOf(Permutation(5000, twin)));
  EXPECT_EQ(ValuesOf(Sort(order).values), ValuesOf(Range(5000)));
  std::map<std::vector<double>, double> seen;
  for (int i = 0; i < 1200; ++i) ++seen[ValuesOf(Permutation(3, twin))];
  ASSERT_EQ(seen.size(), 6);
  for (const auto& [shuffled, count] : seen) EXPECT_NEAR(count, 200, 50);
  EXPECT_REFUSED(RandomIntegers({1}, 3, 3, twin), "no integers in [3, 3)");
}

}  // namespace
}  // namespace sheaf::test

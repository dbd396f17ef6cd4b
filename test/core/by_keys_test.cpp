// Folds by keys in every type agree with those of the same bags as lists, and splits with a sort.
#include <algorithm>
#include <numeric>
#include <random>

#include "sheaf/core/fold/route.h"
#include "support/testing.h"

namespace sheaf::test {
namespace {

using detail::ForcedRoute;
using detail::Route;
using enum DataType;

SHEAF_ON_BOTH_DEVICES(ByKeys);

TEST_P(ByKeys, EveryTypeAgreesWithThePlan) {
  Generator generator(1);
  for (const Shape& shape : {Shape{70000}, Shape{300, 3}, Shape{9000, 8}}) {
    const Segments bags = KeySplit(Mod(Range(shape[0], device()) * 2, 290), 291);
    const XTensor mask = Greater(Uniform(shape, generator, device()), 0.3);
    // Small whole numbers have many ties, and sums that are exact in any order.
    const XTensor whole = Cast(Normal(shape, generator, device()) * 2, Int32);
    for (const DataType dtype : {Float32, Float64, Float16, BFloat16, Int32, Int64, Bool}) {
      const XTensor x = Cast(whole, dtype);
      const auto results = [&](Route route) {
        const ForcedRoute forced(route);
        std::vector<XTensor> all;
        for (const XTensor& flags : {XTensor(), mask}) {
          all.insert(
              all.end(),
              {ReduceSum(x, bags, {.mask = flags}), ReduceMax(x, bags, {.mask = flags}),
               ReduceSum(x, bags, {.empty = 1, .mask = flags}), ReduceMin(x, bags, {.mask = flags}),
               ArgMax(x, bags, {.mask = flags}), ReduceMin(x, bags, {.empty = 1, .mask = flags}),
               ArgMin(x, bags, {.mask = flags})});
          if (dtype <= BFloat16) all.push_back(ReduceSum(x, bags, {.weights = x, .mask = flags}));
        }
        EXPECT_GT(forced.uses(), 0);
        return all;
      };
      const std::vector<XTensor> found = results(Route::Keys), wanted = results(Route::Planned);
      for (size_t i = 0; i < found.size(); ++i) {
        ASSERT_EQ(found[i].dtype(), wanted[i].dtype());
        ASSERT_EQ(ValuesOf(found[i]), ValuesOf(wanted[i])) << dtype << shape << " result " << i;
      }
    }
  }
}

TEST_P(ByKeys, SixteenBitsAreFoldedAsFloat32IsAndRoundedOnce) {
  Generator generator(1);
  const Segments keyed = KeySplit(Mod(Range(3000, device()) * 2, 290), 291);
  const Segments consecutive = Segments::FromLengths({3, 0, 2990, 7});
  for (const DataType dtype : {Float16, BFloat16}) {
    for (const int64_t width : {1, 3, 16, 43}) {
      // Eighths add up exactly in Float32, in any order.
      const XTensor eighths =
          Cast(Cast(Normal({3000, width}, generator, device()) * 30, Int32), Float32) / 8;
      const XTensor odd = Reshape(Vector({kNaN, kInf, -kInf}), {3, 1});
      const XTensor x = Cast(Scatter(eighths, Vector<int64_t>({0, 1, 2999}), odd), dtype);
      const XTensor wide = Cast(x, Float32);
      const auto same = [&](const XTensor& a, const XTensor& b) {
        return ReduceMin(LogicalOr(Equal(a, Cast(b, dtype)), LogicalAnd(IsNan(a), IsNan(b))))
            .Item<bool>();
      };
      for (const Segments& bags : {keyed, consecutive}) {
        EXPECT_TRUE(same(ReduceSum(x, bags), ReduceSum(wide, bags))) << dtype << width;
        EXPECT_TRUE(same(ReduceMin(x, bags), ReduceMin(wide, bags))) << dtype << width;
        EXPECT_EQ(ValuesOf(ArgMax(x, bags)), ValuesOf(ArgMax(wide, bags))) << dtype << width;
      }
    }
  }
  const XTensor huge =
      BroadcastTo(Reshape(Vector({0x1p127F, 0x1p127F, -0x1p127F}), {3, 1}), {3, 8});
  EXPECT_EQ(ValuesOf(ReduceSum(Cast(huge, BFloat16), 0)), ValuesOf(ReduceMax(huge, 0)));
}

TEST(ManyThreads, ShareTheTablesOfKeysAndChangeNoBit) {
  Generator generator(1);
  const Segments bags = KeySplit(RandomIntegers({70000}, 0, 20000, generator), 20000);
  const XTensor x = Normal({70000, 2}, generator, Device::Cpu(), Float64);
  const auto results = [&](int threads) {
    const int before = ThreadCount();
    SetThreadCount(threads);
    const XTensor all =
        Stack({ReduceSum(x, bags), ReduceMax(x, bags), ReduceStd(x, bags, {.empty = 0})});
    SetThreadCount(before);
    return all.ToVector<double>();
  };
  EXPECT_EQ(results(7), results(1));
}

TEST_P(ByKeys, MomentsAndTheirGradientsAgreeWithThePlan) {
  Generator generator(2);
  const Segments bags = KeySplit(Mod(Range(500, device()) * 2, 14), 15);
  const XTensor mask = Greater(Uniform({500}, generator, device()), 0.3);
  for (const auto& [dtype, tolerance] : {std::pair(Float32, 1e-4), std::pair(Float64, 1e-12)}) {
    const XTensor given = Normal({500, 2}, generator, device(), dtype) + 5;
    const auto results = [&](Route route) {
      const ForcedRoute forced(route);
      const XTensor x = Clone(given).set_requires_grad(true);
      const XTensor y = ReduceStd(x, bags, {.empty = 0, .correction = 1}) +
                        ReduceVariance(x, bags, {.empty = 0, .mask = mask}) +
                        ReduceMean(x, bags, {.empty = 0, .mask = mask}) +
                        ReduceLogSumExp(x, bags, {.empty = 0}) + ReduceMax(x, bags, {.empty = 0});
      return Concatenate({Detach(y), Gradients(ReduceSum(y), {x})[0]});
    };
    EXPECT_LE(ValuesOf(ReduceMax(Abs(results(Route::Keys) - results(Route::Planned))))[0],
              tolerance);
  }
}

TEST_P(ByKeys, DoublesAreRightOverTheirWholeRange) {
  const ForcedRoute forced(Route::Keys);
  const XTensor x = Vector<double>({1e308, 1e308, -1e308, 5e-324, 5e-324, 1, 0x1p-52, -1, HUGE_VAL,
                                    1, std::nan(""), 1e-200, 3e-200, 0.1});
  const Segments bags = KeySplit(Vector<int32_t>({0, 0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 5, 6}), 8);
  EXPECT_THAT(ReduceSum(x, bags),
              Holds({1e308, 1e-323, 0x1p-52, kInf, kNaN, 4e-200, 0.1, 0}, 1e-15));
  EXPECT_THAT(ReduceMax(x, bags), Holds({1e308, 5e-324, 1, kInf, kNaN, 3e-200, 0.1, -kInf}));
  EXPECT_THAT(ReduceMin(x, bags), Holds({-1e308, 5e-324, -1, 1, kNaN, 1e-200, 0.1, kInf}));
  const Segments two = KeySplit(Vector<int32_t>({0, 0, 1, 1}), 2);
  const XTensor far = Vector<double>({1.7e308, 1.5e308, 1e-200, 3e-200});
  EXPECT_THAT(ReduceMean(far, two), Holds({1.6e308, 2e-200}, 1e-15));
  EXPECT_THAT(ReduceStd(far, two), Holds({1e307, 1e-200}, 1e-14));
}

TEST_P(ByKeys, LongSumsOfDoublesKeepTheirDigits) {
  const Segments bags = KeySplit(Mod(Range(400000, device()), 2), 2);
  const XTensor tenths = Full({400000}, 0.1, device(), Float64);
  EXPECT_THAT(ReduceSum(tenths, bags), Holds({2e4, 2e4}, 3e-16));
  EXPECT_THAT(ReduceVariance(tenths, bags), Holds({0, 0}));
}

TEST_P(ByKeys, TheLimitsOfIntegersAreNotEmptyBags) {
  const ForcedRoute forced(Route::Keys);
  const XTensor x = Vector<int64_t>({INT64_MIN, INT64_MAX, INT64_MAX - 1, -1});
  const Segments bags = KeySplit(Vector<int32_t>({0, 1, 3, 3}), 4);
  using testing::ElementsAre;
  EXPECT_THAT(ReduceMax(x, bags, {.empty = 7}).ToVector<int64_t>(),
              ElementsAre(INT64_MIN, INT64_MAX, 7, INT64_MAX - 1));
  EXPECT_THAT(ReduceMin(x, bags).ToVector<int64_t>(),
              ElementsAre(INT64_MIN, INT64_MAX, INT64_MAX, -1));
  EXPECT_THAT(ArgMin(x, bags), Holds({0, 1, -1, 3}));
  EXPECT_THAT(ReduceSum(x, bags).ToVector<int64_t>(),
              ElementsAre(INT64_MIN, INT64_MAX, 0, INT64_MAX - 2));
}

TEST_P(ByKeys, EdgesAreSplitAndTransposedInOrder) {
  std::mt19937_64 random(3);
  for (const auto& [edges, nodes] : std::vector<std::pair<int64_t, int64_t>>{
           {33, 7}, {9000, 200}, {32769, 3000}, {75000, 5000}, {131072, 40000}, {131073, 300}}) {
    for (const bool is_sorted : {false, true}) {
      std::vector<int64_t> sources(edges), targets(edges), order(edges), degrees(nodes);
      for (int64_t& node : sources) node = int64_t(random() % nodes);
      for (int64_t& node : targets) node = int64_t(random() % nodes);
      if (is_sorted) std::ranges::sort(targets);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](int64_t edge) { return targets[edge]; });
      for (int64_t& edge : order) {
        degrees[sources[edge]] += targets[edge] % 5;
        edge = sources[edge];
      }
      const DeferChecks defer;
      const Segments bags = Segments::FromEdges(Vector(sources), Vector(targets), nodes, nodes);
      const XTensor x = Ones({nodes}, device()).set_requires_grad(true);
      Backward(ReduceSum(x, bags), Cast(Mod(Range(nodes, device()), 5), Float32));
      ASSERT_EQ(Cast(x.grad(), Int64).ToVector<int64_t>(), degrees) << edges;
      ASSERT_EQ(SelectBags(bags, Range(nodes, device())).rows.ToVector<int64_t>(), order) << edges;
    }
  }
}

TEST_P(ByKeys, ADeferredCheckNamesTheWorstOfManyBadKeysOnce) {
  std::vector<int64_t> keys(100000, 9);
  keys[5] = keys[30000] = 10;
  keys[60000] = keys[99999] = 12;
  const auto split = [&] {
    const DeferChecks defer;
    KeySplit(Vector(keys), 10);
    Synchronize(device());
  };
  EXPECT_REFUSED(split(), "key 12 at position 60000");
  Synchronize(device());
}

}  // namespace
}  // namespace sheaf::test

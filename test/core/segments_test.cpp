#include <random>

#include "support/testing.h"

namespace sheaf::test {
namespace {

using testing::ElementsAre;

SHEAF_ON_BOTH_DEVICES(Bags);

TEST_P(Bags, KnowTheirSizesAndMembers) {
  for (const Segments& bags :
       {Segments::FromLengths({2, 0, 1}), Segments::FromLengths(Vector<int32_t>({2, 0, 1})),
        Segments::FromOffsets({0, 2, 2, 3}), Segments::FromLists({{0, 1}, {}, {2}}, 3)}) {
    EXPECT_EQ(bags.size(), 3);
    EXPECT_EQ(bags.rows(), 3);
    EXPECT_THAT(bags.lengths(), ElementsAre(2, 0, 1));
    EXPECT_THAT(bags.members(1), Holds({}));
    EXPECT_THAT(bags.members(2), Holds({2}));
  }
  EXPECT_EQ(Segments::FromLengths({}).size(), 0);
  EXPECT_EQ(Segments::FromOffsets({0}).size(), 0);
}

TEST_P(Bags, AreCheckedWhenTheyAreMade) {
  EXPECT_REFUSED(Segments::FromOffsets({0, 2, 0}), "fall from 2 to 0");
  EXPECT_REFUSED(Segments::FromOffsets(Vector<int64_t>({1, 2})), "first offset is 1");
  EXPECT_REFUSED(Segments::FromOffsets({}), "no offsets");
  EXPECT_REFUSED(Segments::FromLengths({1, -2}), "bag 1 has the negative length -2");
  EXPECT_REFUSED(Segments::FromLengths({INT64_MAX, 1}), "overflows");
  EXPECT_REFUSED(Segments::FromLengths(Vector({1})), "not Float32");
  EXPECT_REFUSED(Segments::FromLists({{0}, {3}}, 3), "row 3 in list 1");
  EXPECT_REFUSED(Segments::FromLengths({1}).members(1), "bag 1 is not in [0, 1)");
}

TEST_P(Bags, MustHoldTheRowsThatAreGiven) {
  EXPECT_THAT(Segments::FromOffsets(Vector<int32_t>({0, 2, 3}), 3).lengths(), ElementsAre(2, 1));
  EXPECT_THAT(Segments::FromLengths(Vector<int64_t>({2, 1}), 3).lengths(), ElementsAre(2, 1));
  EXPECT_REFUSED(Segments::FromOffsets(Vector<int32_t>({0, 2, 3}), 4), "hold 3 rows, not 4");
  EXPECT_REFUSED(Segments::FromLengths(Vector<int64_t>({}), 1), "hold 0 rows, not 1");
  EXPECT_REFUSED(Segments::FromLengths(Vector<int64_t>({1}), -1), "rows, -1, is negative");
  EXPECT_REFUSED(Segments::FromOffsets(Vector<int64_t>({0, INT64_MIN, INT64_MAX}), 3),
                 "at position 1");
}

TEST_P(Bags, ManyLengthsAreAddedUpAndTheFirstFaultIsNamed) {
  std::mt19937_64 random(1);
  for (const int64_t count : {4095, 4096, 4097, 16385, 1100000}) {
    std::vector<int64_t> lengths(count);
    for (int64_t& length : lengths) length = random() % 3 == 0 ? 0 : int64_t(random() % 5);
    const Segments bags = Segments::FromLengths(Vector(lengths));
    ASSERT_EQ(bags.lengths(), lengths);
    const XTensor owners = Expand(Range(count, device()), bags);
    ASSERT_EQ(KeySplit(owners, count).lengths(), lengths);
    ASSERT_EQ(ReduceSum(Ones({bags.rows()}, device(), DataType::Int32), bags).ToVector<int64_t>(),
              lengths);
    lengths[count - 2] = lengths[count / 2] = -7;
    EXPECT_REFUSED(Segments::FromLengths(Vector(lengths)),
                   "bag " + std::to_string(count / 2) + " has");
  }
}

TEST_P(Bags, FromEdgesKeepsTheOrderOfTheEdges) {
  const XTensor sources = Vector<int32_t>({4, 1, 0, 4});
  const XTensor targets = Vector<int64_t>({2, 0, 2, 2});
  const Segments bags = Segments::FromEdges(sources, targets, 5, 3);
  EXPECT_EQ(bags.rows(), 5);
  EXPECT_THAT(bags.lengths(), ElementsAre(1, 0, 3));
  EXPECT_THAT(bags.members(2), Holds({4, 0, 4}));
  EXPECT_THAT(ReduceSum(Range(5), bags), Holds({1, 0, 8}));
  EXPECT_REFUSED(Segments::FromEdges(sources, targets, 4, 3),
                 "source 4 at position 0 is not in [0, 4)");
  EXPECT_REFUSED(Segments::FromEdges(sources, targets, 5, 2),
                 "target 2 at position 0 is not in [0, 2)");
  EXPECT_REFUSED(Segments::FromEdges(sources, Vector<int32_t>({0}), 5, 3),
                 "4 sources, but 1 targets");
  EXPECT_REFUSED(Softmax(Ones({5}, device()), bags), "exactly one bag");
}

TEST_P(Bags, EdgeWeightsAreRefusedWhereTheyMeanNothing) {
  const Segments lists = Segments::FromLists({{0, 1, 1}}, 2);
  const XTensor x = Ones({2, 4}, device());
  const XTensor w = Ones({3}, device());
  EXPECT_REFUSED(ReduceMax(x, lists, {.edge_weights = w}), "`edge_weights`");
  EXPECT_REFUSED(ReduceSum(x, 0, {.edge_weights = w}), "FromEdges or FromLists");
  EXPECT_REFUSED(ReduceSum(x, lists, {.weights = x, .edge_weights = w}), "not both");
  EXPECT_REFUSED(ReduceMean(x, lists, {.edge_weights = Ones({3, 2}, device())}),
                 "[3, 2] are not one for each of 3 edges");
}

TEST_P(Bags, RowsOfEdgesAreReadInPlace) {
  constexpr int64_t kNodes = 200;
  constexpr int64_t kEdges = 100 * kNodes;
  Generator generator(1);
  const auto ends = [&] {
    return Cast(Uniform({kEdges}, generator, device()) * (kNodes - 1), DataType::Int64);
  };
  const Segments graph = Segments::FromEdges(ends(), ends(), kNodes, kNodes);
  const XTensor x = Normal({kNodes, 256}, generator, device()).set_requires_grad(true);
  const XTensor w = Uniform({kEdges}, generator, device()).set_requires_grad(true);
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  Backward(ReduceSum(ReduceSum(x, graph, {.edge_weights = w}) + ReduceMax(x, graph) +
                     ReduceStd(x, graph)));
  EXPECT_LT(MemoryUsageOf(device()).peak - before, kEdges * 256 * 4 / 2);
}

TEST_P(Bags, AttentionWeightsGetTheirGradientWithoutAProductOfTheInputsSize) {
  const XTensor x = Ones({3000, 4, 64}, device());
  const XTensor weights = Ones({3000, 4, 1}, device()).set_requires_grad(true);
  const XTensor total =
      ReduceSum(ReduceSum(x, Segments::FromLengths({1000, 2000}), {.weights = weights}));
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  Backward(total);
  EXPECT_LT(MemoryUsageOf(device()).peak - before, x.size());  // A quarter of its bytes.
  EXPECT_THAT(Stack({ReduceMin(weights.grad()), ReduceMax(weights.grad())}), Holds({64, 64}));
}

TEST_P(Bags, SumsByKeysAreRightBesideFarLargerBags) {
  // Bag k has 10,000 copies of its value, and bag 0 also two numbers that cancel.
  const std::vector<float> values = {0x1p-149F, 0x1p-60F, -3, 0x1p110F};
  std::vector<float> x = {3e38F, -3e38F, kInf, kInf, -kInf};
  std::vector<int32_t> keys = {4, 4, 5, 6, 6};
  for (int i = 0; i < 40000; ++i) {
    x.push_back(values[i % 4]);
    keys.push_back(i % 4);
  }
  const Segments bags = KeySplit(Vector(keys), 8);
  EXPECT_THAT(ReduceSum(Vector(x), bags, {.empty = 9}),
              Holds({0x1p-149 * 1e4, 0x1p-60 * 1e4, -3e4, 0x1p110 * 1e4, 0, kInf, kNaN, 9}));
  EXPECT_THAT(ReduceMean(Vector(x), bags),
              Holds({0x1p-149, 0x1p-60, -3, 0x1p110, 0, kInf, kNaN, kNaN}));
}

TEST_P(Bags, GiveTheSameBitsHoweverTheyWereMade) {
  const std::vector<int64_t> lengths = {3, 0, 40, 700, 33, 9000, 1};
  Generator generator(1);
  for (const int64_t width : {1, 3, 64}) {
    const XTensor x = Normal({9777, width}, generator, device());
    const DeferChecks defer;
    const Segments unseen = Segments::FromLengths(Vector(lengths), 9777);
    const Segments known = Segments::FromLengths(lengths);
    EXPECT_EQ(ValuesOf(ReduceSum(x, unseen)), ValuesOf(ReduceSum(x, known)));
    EXPECT_EQ(ValuesOf(CumulativeSum(x, unseen)), ValuesOf(CumulativeSum(x, known)));
  }
}

TEST_P(Bags, AFewGatheredRowsAreAddedToTheGradientSoFar) {
  const XTensor table = Zeros({100000, 8}, device()).set_requires_grad(true);
  XTensor total = Zeros({}, device());
  for (const int64_t row : {7, 99999, 7})
    total = total + ReduceSum(Gather(table, Vector<int64_t>({row, 3, row})));
  ResetPeakMemory(device());
  const int64_t before = MemoryUsageOf(device()).in_use;
  Backward(total);
  EXPECT_LT(MemoryUsageOf(device()).peak - before, table.size() * 4 * 3 / 2);
  EXPECT_THAT(ReduceMean(Gather(table.grad(), Vector<int64_t>({3, 7, 99999})), 1),
              Holds({3, 4, 2}));
  EXPECT_THAT(ReduceSum(table.grad()), Holds({72}));
}

TEST_P(Bags, KeySplitGivesAscendingPositions) {
  const Segments bags = KeySplit(Vector<int32_t>({2, 0, 2, 1, 0}), 4);
  EXPECT_THAT(bags.members(0), Holds({1, 4}));
  EXPECT_THAT(bags.members(1), Holds({3}));
  EXPECT_THAT(bags.members(2), Holds({0, 2}));
  EXPECT_THAT(bags.members(3), Holds({}));
  EXPECT_EQ(bags.members(0).device(), device());
}

TEST_P(Bags, DoNotChangeWithTheirKeysOrMembers) {
  const XTensor keys = Vector<int64_t>({1, 0});
  const Segments bags = KeySplit(keys, 2);
  keys *= 0;
  bags.members(0) += 100;
  EXPECT_THAT(ReduceSum(Vector({10, 20}), bags), Holds({20, 10}));
}

TEST_P(Bags, KeySplitIsStableAtEveryLimit) {
  std::mt19937_64 random(1);
  for (const int64_t limit : {1, 2, 255, 256, 257, 512, 513, 4096, 4097, 70000, 262145, 3000000}) {
    for (const int64_t count : {0, 1, 4095, 4096, 4097, 150000}) {
      // Half of the keys are one hot key.
      std::vector<int64_t> keys(count);
      std::vector<int64_t> lengths(limit);
      for (int64_t& key : keys)
        ++lengths[key = random() % 2 ? limit - 1 : int64_t(random() % limit)];
      const DataType dtype = random() % 2 ? DataType::Int32 : DataType::Int64;
      const Segments bags = KeySplit(Cast(Vector(keys), dtype), limit);
      ASSERT_EQ(bags.lengths(), lengths) << limit << " " << count;
      ASSERT_EQ(Expand(Range(limit, device()), bags).ToVector<int64_t>(), keys);
      for (const int64_t key : {int64_t{0}, limit / 2, limit - 1}) {
        std::vector<int64_t> positions;
        for (int64_t i = 0; i < count; ++i) {
          if (keys[i] == key) positions.push_back(i);
        }
        ASSERT_EQ(bags.members(key).ToVector<int64_t>(), positions) << limit << " " << count;
      }
    }
  }
}

TEST_P(Bags, KeySplitRefusesBadKeysAndGoesOnWorking) {
  EXPECT_EQ(ErrorOf([&] {
              KeySplit(Vector<int32_t>({0, -1}), 4);
            }),
            "KeySplit: key -1 at position 1 is not in [0, 4)");
  for (const int64_t limit : {4, 256, 1024, 4097, 300000}) {
    EXPECT_REFUSED(KeySplit(Vector<int64_t>({limit, 0}), limit), "key " + std::to_string(limit));
    EXPECT_REFUSED(KeySplit(Vector<int64_t>({4294967297}), limit), "key 4294967297");
  }
  EXPECT_REFUSED(KeySplit(Vector<int32_t>({0}), 0), "the limit 0");
  EXPECT_REFUSED(KeySplit(Vector<int32_t>({0}), INT64_MAX), "the limit 9223372036854775807");
  EXPECT_REFUSED(KeySplit(Vector({0}), 1), "not Float32");
  EXPECT_THAT(KeySplit(Vector<int32_t>({1, 0}), 2).members(0), Holds({1}));
}

}  // namespace
}  // namespace sheaf::test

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

#include <map>
#include <random>

#include "support/testing.h"

namespace sheaf::test {
namespace {

using testing::ElementsAre;

SHEAF_ON_BOTH_DEVICES(Grouping);

template <class Id>
void ExpectGroupsOfAMap(const std::vector<Id>& ids, Device device) {
  std::map<Id, std::vector<int64_t>> wanted;
  for (int64_t i = 0; i < std::ssize(ids); ++i) wanted[ids[i]].push_back(i);
  std::vector<Id> distinct;
  std::vector<int64_t> members;
  std::vector<int64_t> lengths;
  std::vector<int64_t> owners(ids.size());
  for (const auto& [id, rows] : wanted) {
    for (const int64_t row : rows) owners[row] = std::ssize(distinct);
    distinct.push_back(id);
    members.insert(members.end(), rows.begin(), rows.end());
    lengths.push_back(std::ssize(rows));
  }
  const auto [keys, bags] = GroupBy(FromVector(ids, {std::ssize(ids)}, device));
  ASSERT_EQ(keys.template ToVector<Id>(), distinct);
  ASSERT_EQ(Lengths(bags, device).template ToVector<int64_t>(), lengths);
  ASSERT_EQ(BagOfRows(bags, device).template ToVector<int64_t>(), owners);
  ASSERT_EQ(SelectBags(bags, Range(bags.size(), device)).rows.template ToVector<int64_t>(),
            members);
  const XTensor ones = Ones({std::ssize(ids)}, Device::Cpu(), DataType::Int64);
  ASSERT_EQ(ReduceSum(ones, bags).template ToVector<int64_t>(), lengths);
}

TEST_P(Grouping, GroupByAgreesWithAMapAtEverySpread) {
  std::mt19937_64 random(1);
  for (const int64_t count : {0, 1, 25, 5000, 70000}) {
    for (const int bits : {0, 3, 12, 32, 33, 64}) {
      for (const int64_t kinds : {int64_t{300}, count + 1}) {
        std::vector<int64_t> pool(kinds);
        for (int64_t& id : pool)
          id = bits == 0 ? -7 : static_cast<int64_t>(random()) >> (64 - bits);
        std::vector<int64_t> ids(count);
        for (int64_t& id : ids) id = pool[random() % kinds];
        SCOPED_TRACE(testing::Message() << count << " ids of " << bits << " bits");
        ExpectGroupsOfAMap(ids, device());
        if (bits <= 32) ExpectGroupsOfAMap(std::vector<int32_t>(ids.begin(), ids.end()), device());
        if (count < 2) continue;
        ids.front() = INT64_MAX;
        ids.back() = INT64_MIN;
        ExpectGroupsOfAMap(ids, device());
      }
    }
  }
}

TEST_P(Grouping, SelectsBagsOfEveryKind) {
  const XTensor which = Vector<int32_t>({2, 1, 0, 2});
  const auto expect = [&](const Segments& bags, const std::vector<double>& rows) {
    const SelectBagsResult batch = SelectBags(bags, which);
    EXPECT_EQ(batch.rows.device(), device());
    EXPECT_THAT(batch.rows, Holds(rows));
    EXPECT_THAT(batch.bags.lengths(), ElementsAre(1, 0, 2, 1));
  };
  expect(Segments::FromLengths({2, 0, 1}), {2, 0, 1, 2});
  expect(KeySplit(Vector<int32_t>({0, 2, 0}), 3), {1, 0, 2, 1});
  expect(Segments::FromLists({{4, 4}, {}, {0}}, 5), {0, 4, 4, 0});
  expect(Segments::FromEdges(Vector<int32_t>({3, 1, 0}), Vector<int32_t>({0, 2, 0}), 4, 3),
         {1, 3, 0, 1});
  EXPECT_THAT(SelectBags(Segments::FromLengths({2}), Vector<int64_t>({0, 0})).rows,
              Holds({0, 1, 0, 1}));
  EXPECT_THAT(SelectBags(Segments::FromLengths({2, 3}), Vector<int64_t>({1})).rows,
              Holds({2, 3, 4}));
  EXPECT_EQ(SelectBags(Segments::FromLengths({2}), Vector<int64_t>({})).bags.size(), 0);
}

TEST_P(Grouping, DescribesBagsInTensorsOfTheirOwn) {
  const Segments bags = Segments::FromLists({{3, 0}, {}, {1, 2}}, 4);
  EXPECT_THAT(BagOfRows(bags, device()), Holds({0, 2, 2, 0}));
  EXPECT_THAT(BagOfRows(Segments::FromLengths({0, 2, 0, 1}), device()), Holds({1, 1, 3}));
  EXPECT_THAT(BagOfRows(Segments::FromLengths({2}), device()), Holds({0, 0}));
  const XTensor lengths = Lengths(bags, device());
  lengths += 1;
  EXPECT_THAT(Lengths(bags, device()), Holds({2, 0, 2}));
  EXPECT_EQ(Lengths(bags, device(), DataType::BFloat16).dtype(), DataType::BFloat16);
}

TEST_P(Grouping, NamesWhatItRefuses) {
  const Segments bags = Segments::FromLengths({2, 1});
  EXPECT_REFUSED(GroupBy(Vector({1.5F})), "GroupBy: ids must be Int32 or Int64, not Float32");
  EXPECT_REFUSED(GroupBy(Reshape(Range(4, device()), {2, 2})), "a vector, not of shape [2, 2]");
  EXPECT_REFUSED(SelectBags(bags, Vector<int32_t>({0, 2})), "bag 2 at position 1 is not in [0, 2)");
  EXPECT_REFUSED(BagOfRows(Segments::FromLists({{0, 0}}, 2), device()), "exactly one bag");
}

}  // namespace
}  // namespace sheaf::test

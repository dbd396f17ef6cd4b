// RecordEncoder and HashedTrigrams.
#include <algorithm>
#include <cmath>
#include <set>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(RecordEncoding);

TEST_P(RecordEncoding, PoolsEachListIntoItsRecord) {
  Generator generator(1);
  const nn::RecordLayout item{.tokens = 2}, nothing;
  const nn::RecordEncoder encode({.numbers = 1, .lists = {item, nothing}}, 1, generator);
  encode.set_state({{"list0.tokens.weight", FromVector({2.0F, -5.0F}, {2, 1})},
                    {"list0.bias", FromVector({1.0F})},
                    {"dense.weight", FromVector({1.0F, 10.0F, 100.0F, 1000.0F, -1.0F}, {1, 5})},
                    {"dense.bias", FromVector({0.5F})}});
  encode.MoveTo(device());
  // The items are encoded as 3, 0 and 3. A mean of 1.5 and a maximum of 3 become -1 and 1.
  const nn::Records items{.bags = Segments::FromLengths({2, 0, 1}),
                          .tokens = Vector<int64_t>({0, 1, 0})},
      marks{.bags = Segments::FromLengths({0, 3, 0})};
  EXPECT_THAT(encode({.numbers = Reshape(Vector({7, 8, -9999}), {3, 1}), .lists = {items, marks}}),
              Holds({7.5 - 10 + 100 + 1000 * std::log(3) + 1, 8.5 - std::log(4), 0}, 1e-5));
}

TEST_P(RecordEncoding, HasTheGradientOfItsNumbersAndOfItsTokensWeights) {
  Generator generator(2);
  const nn::RecordLayout word{.tokens = 5}, sentence{.numbers = 2, .lists = {word}};
  const nn::RecordEncoder encode({.lists = {sentence}}, 4, generator, {.layers = 2});
  encode.CastTo(DataType::Float64);
  encode.MoveTo(device());
  const XTensor numbers = Normal({3, 2}, generator, device(), DataType::Float64),
                weights = Normal({6}, generator, device(), DataType::Float64);
  const auto loss = [&](const XTensor& x, const XTensor& w) {
    const nn::Records words{.bags = Segments::FromLengths({3, 0, 1}),
                            .tokens = Vector<int64_t>({0, 4, 4, 1, 2, 3}),
                            .token_bags = Segments::FromLengths({2, 1, 0, 3}),
                            .weights = w},
        sentences{.bags = Segments::FromLengths({2, 1, 0}), .numbers = x, .lists = {words}};
    return ReduceSum(encode({.lists = {sentences}}));
  };
  const XTensor x = Clone(numbers).set_requires_grad(true),
                w = Clone(weights).set_requires_grad(true);
  const std::vector<XTensor> gradients = Gradients(loss(x, w), {x, w});
  const XTensor along_x = Normal({3, 2}, generator, device(), DataType::Float64) * 1e-6,
                along_w = Normal({6}, generator, device(), DataType::Float64) * 1e-6;
  const auto expected =
      (ReduceSum(gradients[0] * along_x) + ReduceSum(gradients[1] * along_w)).Item<double>();
  EXPECT_NE(expected, 0);
  EXPECT_THAT(loss(numbers + along_x, weights + along_w) - loss(numbers, weights),
              Holds({expected}, 1e-4));
}

TEST_P(RecordEncoding, TakesListsThatAreAllEmpty) {
  Generator generator(3);
  const nn::RecordLayout item{.numbers = 2, .tokens = 3};
  const nn::RecordEncoder encode = nn::Clone(nn::RecordEncoder({.lists = {item}}, 4, generator));
  encode.MoveTo(device());
  const nn::Records none{.bags = Segments::FromLengths({0, 0}),
                         .numbers = Zeros({0, 2}, device()),
                         .tokens = Vector<int64_t>({})};
  const XTensor encoded = encode({.lists = {none}});
  EXPECT_THAT(Slice(encoded, 1, 2), Holds(ValuesOf(Rectify(encode.state().at("dense.bias")))));
  Backward(ReduceSum(encoded));
}

TEST(RecordEncoder, RefusesRecordsThatDoNotFitItsLayout) {
  Generator generator(4);
  const nn::RecordLayout item{.numbers = 1};
  const nn::RecordEncoder encode({.numbers = 2, .lists = {item}}, 3, generator);
  const nn::Records items{.bags = Segments::FromLengths({1, 2}), .numbers = Zeros({3, 1})};
  EXPECT_EQ(encode({.numbers = Zeros({2, 2}), .lists = {items}}).shape(), (Shape{2, 3}));
  EXPECT_REFUSED(encode({.lists = {items}}), "the numbers are missing");
  EXPECT_REFUSED(encode({.numbers = Zeros({2, 3}), .lists = {items}}), "but a record has 2");
  EXPECT_REFUSED(encode({.numbers = Zeros({2, 2})}), "there are 0 lists");
  EXPECT_REFUSED(encode({.numbers = Zeros({5, 2}), .lists = {items}}), "is for 5 records");
  EXPECT_REFUSED(encode({.numbers = Zeros({2, 2}), .tokens = Range(2), .lists = {items}}),
                 "the layout has no tokens");
  EXPECT_REFUSED(nn::RecordEncoder(item, 3, generator, {.reductions = {Reduction::Mode}}),
                 "must be Sum, Mean, Max or Min");
}

TEST(HashedTrigrams, AreOneForEachByteAndNeverChange) {
  // Worked out in Python, from the formula.
  EXPECT_THAT(nn::HashedTrigrams("Cat", 1000), testing::ElementsAre(331, 928, 714));
  EXPECT_EQ(nn::HashedTrigrams("cAT", 1000), nn::HashedTrigrams("Cat", 1000));
  EXPECT_THAT(nn::HashedTrigrams("", 10), testing::IsEmpty());
  std::set<int64_t> used;
  for (int number = 0; number < 1000; ++number)
    used.insert(nn::HashedTrigrams(std::to_string(1000 + number), 2048)[2]);
  EXPECT_GT(used.size(), 700);  // By chance there would be about 790.
}

}  // namespace
}  // namespace sheaf::test

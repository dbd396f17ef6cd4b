#include <array>
#include <span>
#include <sstream>
#include <thread>

#include "support/testing.h"

namespace {

using namespace sheaf;
using test::Holds;
using testing::ElementsAre;

SHEAF_ON_BOTH_DEVICES(Everyday);

TEST_P(Everyday, ComparisonsAreOperators) {
  const XTensor x = FromVector({-1.0F, 0.0F, 2.0F}, device());
  EXPECT_THAT((x > 0).ToVector<bool>(), ElementsAre(false, false, true));
  EXPECT_THAT(x >= 0, Holds({0, 1, 1}));
  EXPECT_THAT(0 > x, Holds({1, 0, 0}));
  EXPECT_THAT(0 <= x, Holds({0, 1, 1}));
  EXPECT_THAT(x == -x, Holds({0, 1, 0}));
  EXPECT_THAT(2 != x, Holds({1, 1, 0}));
  EXPECT_THAT(x > -1 && x < 2, Holds({0, 1, 0}));
  EXPECT_THAT(x < 0 || !(x <= 0), Holds({1, 0, 1}));
}

TEST_P(Everyday, AnIndexGivesARowThatSharesMemory) {
  const XTensor x = FromVector<float>({1, 2, 3, 4, 5, 6}, {3, 2}, device());
  EXPECT_EQ(x[0].shape(), Shape({2}));
  EXPECT_EQ(x[-1][0].Item<float>(), 5);
  Assign(x[1], x[0]);
  x[2][1] += 10;
  EXPECT_THAT(x, Holds({1, 2, 1, 2, 5, 16}));
  EXPECT_THROW(x[3], OutOfRange);
  EXPECT_THROW(x[0][0][0], OutOfRange);
  EXPECT_REFUSED(Assign((x * 2)[0], x[0]), "would be lost");
}

TEST_P(Everyday, IndicesOrAMaskGiveACopy) {
  const XTensor x = FromVector<float>({1, -2, -3, 4}, {2, 2}, device()).set_requires_grad(true);
  EXPECT_THAT(x[FromVector({1, 1}, device())], Holds({-3, 4, -3, 4}));
  EXPECT_EQ(x[FromVector({false, true}, device())].shape(), Shape({1, 2}));
  Backward(ReduceSum(x[x > 0]) + x[0][1] * 5);
  EXPECT_THAT(x.grad(), Holds({1, 5, 0, 1}));
  EXPECT_REFUSED(Detach(x)[x > 0] += 1, "would be lost");
  EXPECT_REFUSED(x[FromVector({true}, device())], "does not begin with the mask's");
}

TEST_P(Everyday, WhereChoosesBetweenNumbers) {
  const XTensor is_positive = FromVector({-1.0F, 2.0F}, device()) > 0;
  EXPECT_THAT(Where(is_positive, 1, -1).ToVector<int64_t>(), ElementsAre(-1, 1));
  EXPECT_THAT(Where(is_positive, 0.5, 0).ToVector<float>(), ElementsAre(0, 0.5));
  EXPECT_THAT(Where(is_positive, false, true).ToVector<bool>(), ElementsAre(true, false));
  EXPECT_THAT(Where(is_positive, 0.1, 0.2, DataType::Float64).ToVector<double>(),
              ElementsAre(0.2, 0.1));
}

TEST_P(Everyday, AnyRangeOfNumbersMakesATensorOrBags) {
  const std::array<double, 4> values = {1, 2, 3, 4};
  const uint8_t pixels[] = {0, 255};
  const std::vector<size_t> sizes = {1, 3};
  EXPECT_EQ(FromVector(values, {2, 2}, device()).dtype(), DataType::Float64);
  EXPECT_THAT(FromVector(std::span(values).last(2)).ToVector<double>(), ElementsAre(3, 4));
  EXPECT_THAT(FromVector(pixels).ToVector<int32_t>(), ElementsAre(0, 255));
  EXPECT_THAT(FromVector<float>(pixels, device()).ToVector<float>(), ElementsAre(0, 255));
  EXPECT_THAT(ReduceSum(FromVector(values, device()), Segments::FromLengths(sizes)), Holds({1, 9}));
  EXPECT_THAT(Segments::FromOffsets(pixels).lengths(), ElementsAre(255));
  EXPECT_REFUSED(FromVector(std::vector<uint64_t>{0, UINT64_MAX}),
                 "at position 1 does not fit Int64");
}

TEST_P(Everyday, WrapUsesYourMemoryWithoutACopy) {
  const XTensor yours = Zeros({3}, device());
  const XTensor x = Wrap(yours.data<float>(), {3}, device());
  x += 2;
  EXPECT_THAT(yours, Holds({2, 2, 2}));
}

TEST_P(Everyday, WrappedConstMemoryIsNeverWritten) {
  const XTensor yours = Ones({2, 2}, device());
  const float* const memory = yours.data<float>();
  XTensor x = Wrap(memory, {2, 2}, device());
  EXPECT_THAT(ReduceSum(x * 3, 0), Holds({6, 6}));
  EXPECT_REFUSED(x += 1, "wraps const memory");
  EXPECT_REFUSED(Assign(x[0], x[1] * 2), "wraps const memory");
  Backward(ReduceSum(x.set_requires_grad(true)));
  EXPECT_REFUSED(nn::Sgd({x}).Step(), "wraps const memory");
  EXPECT_THAT(yours, Holds({1, 1, 1, 1}));
}

TEST_P(Everyday, ScatterGivesAChangedCopy) {
  const XTensor x = Zeros({2, 3}, device());
  const XTensor y = Scatter(x, FromVector({2}, device()), Full({}, 7, device()), 1);
  EXPECT_THAT(y, Holds({0, 0, 7, 0, 0, 7}));
  EXPECT_THAT(x, Holds({0, 0, 0, 0, 0, 0}));
}

TEST_P(Everyday, SegmentsStartEmptyAndPrintTheirLengths) {
  Segments bags;
  EXPECT_EQ(ReduceSum(Ones({0, 4}, device()), bags).shape(), Shape({0, 4}));
  EXPECT_EQ(testing::PrintToString(bags), "0 bags of 0 rows, with lengths []");
  bags = KeySplit(FromVector({2, 0, 2}, device()), 3);
  EXPECT_EQ(testing::PrintToString(bags), "3 bags of 3 rows, with lengths [1, 0, 2]");
  EXPECT_EQ(testing::PrintToString(Segments::FromLists({{0, 0, 1}}, 4)),
            "1 bag of 4 rows, with 3 members and lengths [3]");
  EXPECT_EQ(testing::PrintToString(Segments::FromLengths(Range(21))),
            "21 bags of 210 rows, with lengths [0, 1, 2, ..., 18, 19, 20]");
}

TEST_P(Everyday, ThreadsInferWithOneModel) {
  Generator generator(1);
  const nn::Sequential model{nn::Linear(4, 8, generator), nn::Dropout(0.5, generator),
                             nn::MaxPooling()};
  model.MoveTo(device());
  model.set_training(false);
  const XTensor x = Normal({5, 4}, generator, device());
  const Segments bags = Segments::FromLengths({2, 3});
  std::array<XTensor, 3> answers;
  std::vector<std::thread> threads;
  threads.reserve(answers.size());
  for (XTensor& answer : answers) {
    threads.emplace_back([&] {
      const NoGrad no_grad;
      answer = model(x, bags);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const XTensor& answer : answers)
    EXPECT_EQ(answer.ToVector<float>(), model(x, bags).ToVector<float>());
}

TEST_P(Everyday, EnableGradRecordsInsideNoGrad) {
  const XTensor x = Full({}, 3, device()).set_requires_grad(true);
  const NoGrad no_grad;
  {
    const EnableGrad recording;
    Backward(x * x);
  }
  EXPECT_EQ(x.grad().Item<float>(), 6);
  EXPECT_FALSE((x * x).requires_grad());
}

TEST_P(Everyday, ACustomOperationSavesValuesForItsGradient) {
  const CustomOperation sine(
      "Sine",
      [](const auto& in) {
        return CustomResults{{Sin(in[0])}, {Cos(in[0])}};
      },
      [](const GradientCall& call) { return call.grad * call.saved[0]; });
  const XTensor x = Full({}, 0, device(), DataType::Float64).set_requires_grad(true);
  const XTensor slope = Gradients(sine({x}), {x}, {.create_graph = true})[0];
  EXPECT_NEAR(slope.Item<double>(), 1, 1e-12);
  EXPECT_REFUSED(Backward(slope), "Sine: its rule uses a saved value");
}

TEST_P(Everyday, ACustomOperationHasSeveralResults) {
  const CustomOperation circle(
      "Circle",
      [](const auto& in) {
        return CustomResults{{Sin(in[0]), in[0] > 0, Cos(in[0])}};
      },
      [](const GradientCall& call) {
        return call.grads[0] * call.results[2] - call.grads[2] * call.results[0];
      });
  const XTensor x = FromVector({0.0, 2.0}, device()).set_requires_grad(true);
  const std::vector<XTensor> results = circle.Results({x});
  EXPECT_THAT(results[1].ToVector<bool>(), ElementsAre(false, true));
  Backward(ReduceSum(results[2]));
  EXPECT_THAT(x.grad(), Holds({0, -std::sin(2.0)}, 1e-12));
  const auto product = [&](const std::vector<XTensor>& in) {
    const std::vector<XTensor> y = circle.Results(in);
    return y[0] * y[2] + y[0];
  };
  EXPECT_EQ(GradCheck(product, {x}, {.order = 2}).message, "");
  EXPECT_REFUSED(circle({x}), "it has 3 results");
}

TEST_P(Everyday, AProfileGivesEachOperationsTimeAndMemory) {
  const XTensor x = Ones({512, 512}, device()).set_requires_grad(true);
  std::ostringstream table;
  std::map<std::string, ProfileRow> rows;
  {
    const Profile profile(table);
    for (int i = 0; i < 2; ++i) Backward(ReduceSum(Exp(x)));
    (void)(x > 0);
    for (const ProfileRow& row : profile.rows()) rows[row.name] = row;
  }
  EXPECT_EQ(rows["Exp"].calls, 2);
  EXPECT_EQ(rows["Exp"].allocated, 2 << 20);
  EXPECT_EQ(rows["Exp"].peak, 1 << 20);
  EXPECT_GT(rows["Exp"].seconds, 0);
  EXPECT_EQ(rows["Exp gradient"].calls, 2);
  EXPECT_EQ(rows["Greater"].calls, 1);
  EXPECT_THAT(table.str(), testing::ContainsRegex("\nExp +2 +[0-9.]+ +[0-9.]+ +2.000 +1.000\n"));
}

}  // namespace

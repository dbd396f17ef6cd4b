#include <sstream>

#include "support/testing.h"

namespace {

using namespace sheaf;
using test::Holds;
using testing::ElementsAre;

SHEAF_ON_BOTH_DEVICES(EverydayModules);

struct Scorer : nn::Module {
  explicit Scorer(Generator& generator)
      : body(RegisterModule("body", nn::Sequential{nn::Linear(3, 4, generator), Gelu,
                                                   nn::Dropout(0.25, generator)})),
        pool(RegisterModule<nn::Pooling>(
            "pool", nn::ConcatenatedPooling({nn::TopKPooling(2), nn::SizePooling()}))),
        head(RegisterModule("head", nn::Linear(pool.OutputWidth(4), 1, generator))) {}

  XTensor operator()(const XTensor& x, const Segments& bags) const {
    return head(pool(body(x), bags));
  }

  nn::Sequential body;
  nn::Pooling pool;
  nn::Linear head;
};

TEST(Printing, AModuleShowsItsParts) {
  Generator generator(1);
  std::ostringstream text;
  text << Scorer(generator);
  EXPECT_EQ(text.str(), R"(Scorer with 22 parameters in Float32 on cpu
  body: Sequential
    0: Linear(weight [4, 3], bias [4])
    1: function
    2: Dropout(rate 0.25)
  pool: ConcatenatedPooling
    0: TopKPooling(k 2)
    1: SizePooling
  head: Linear(weight [1, 5], bias [1]))");
}

TEST_P(EverydayModules, ACloneKeepsItsValuesWhileTheOriginalLearns) {
  Generator generator(1);
  const Scorer net(generator);
  net.MoveTo(device());
  const Scorer best = Clone(net);
  const XTensor x = Normal({5, 3}, generator, device());
  const Segments bags = Segments::FromLengths({2, 3});
  const XTensor before = net(x, bags);
  Backward(ReduceSum(before));
  nn::Sgd(net.parameters(), {.learning_rate = 1}).Step();
  EXPECT_EQ(best(x, bags).ToVector<float>(), before.ToVector<float>());
  EXPECT_NE(best.head.bias().ToVector<float>(), net.head.bias().ToVector<float>());
  EXPECT_FALSE(best.head.bias().grad().defined());
}

TEST_P(EverydayModules, LoadConvertsTypesOnRequest) {
  const test::TemporaryFolder folder;
  Generator generator(1);
  const nn::Linear layer(2, 1, generator, {.bias = false});
  layer.MoveTo(device());
  SaveTensors(folder / "double", {{"weight", FromVector<double>({1, 1e5}, {1, 2})}});
  EXPECT_REFUSED(Load(folder / "double", layer), "is Float64 [1, 2], but should be Float32");
  EXPECT_REFUSED(Load(folder / "double", layer), "{.convert_types = true}");
  Load(folder / "double", layer, {.convert_types = true});
  EXPECT_THAT(layer.weight().ToVector<float>(), ElementsAre(1, 1e5));
  layer.CastTo(DataType::Float16);
  EXPECT_REFUSED(Load(folder / "double", layer, {.convert_types = true}), "do not fit Float16");
}

TEST_P(EverydayModules, AnEmbeddingNamesItselfForABadIndex) {
  Generator generator(1);
  const nn::Embedding table(3, 2, generator);
  table.MoveTo(device());
  EXPECT_REFUSED(table(FromVector({0, 3}, device())), "Embedding: index 3");
}

TEST_P(EverydayModules, APoolingKnowsItsWidth) {
  Generator generator(1);
  const nn::Pooling own(
      [](const XTensor& x, const Segments& bags) { return ReduceSum(Slice(x, 0, 2, 1), bags); });
  const nn::ConcatenatedPooling pool(
      {nn::AttentionPooling(8, generator, {.heads = 3}), nn::SizePooling(), own, nn::SumPooling(),
       nn::MeanPooling(), nn::LearntEmptyPooling(nn::MaxPooling(), 8), nn::LogSumExpPooling(8),
       nn::NormPooling(8), nn::QuantilePooling(), nn::TopKPooling(40)});
  pool.MoveTo(device());
  EXPECT_EQ(pool.OutputWidth(8), 24 + 1 + 2 + 7 * 8);
  EXPECT_REFUSED(pool.OutputWidth(7), "does not end in the layer's 8 inputs");
}

TEST_P(EverydayModules, SequentialPassesBagsToTheLayersThatTakeThem) {
  const auto centre = [](const XTensor& x, const Segments& bags) {
    return x - Expand(ReduceMean(x, bags), bags);
  };
  const nn::Sequential net{nn::Residual{centre}, Rectify, nn::SumPooling()};
  const XTensor x = FromVector<float>({1, 7, 2}, {3, 1}, device());
  EXPECT_THAT(net(x, Segments::FromLengths({2, 1})), Holds({10, 2}));
  EXPECT_REFUSED(net(x), "layer 0 needs bags");
}

struct Lion : nn::CustomOptimizer {
  explicit Lion(const std::vector<XTensor>& parameters)
      : CustomOptimizer(parameters, Update, {.learning_rate = 0.5, .state = {"momentum"}}) {}

  static void Update(const nn::UpdateCall& call) {
    const XTensor& momentum = call.state[0];
    call.parameter -= call.learning_rate * Sign(0.9 * momentum + 0.1 * call.grad);
    momentum += 0.5 * (call.grad - momentum);
  }
};

TEST_P(EverydayModules, AnOptimiserOfYourOwnIsSavedWithItsState) {
  const test::TemporaryFolder folder;
  Generator generator(1);
  const nn::Linear layer(1, 1, generator);
  layer.MoveTo(device());
  layer.set_state({{"weight", Ones({1, 1})}, {"bias", Ones({1})}});
  Lion lion(layer.parameters());
  Backward(layer(Full({1}, -8, device())));
  lion.Step();
  Save(folder / "checkpoint", layer, lion);

  Lion resumed({layer.bias(), layer.weight()});
  Load(folder / "checkpoint", layer, resumed);
  resumed.ClearGrad();
  Backward(layer(Full({1}, 1, device())));
  resumed.Step();
  EXPECT_THAT(layer.weight(), Holds({2}));
  EXPECT_THAT(layer.bias(), Holds({0}));
}

TEST_P(EverydayModules, AnOptimiserOfYourOwnGetsItsGroupsRateAndSparseRows) {
  Generator generator(1);
  const nn::Embedding table(3, 1, generator, {.sparse = true});
  table.MoveTo(device());
  table.set_state({{"weight", Zeros({3, 1})}});
  Lion lion({Leaf({0})});
  lion.AddGroup(table.parameters(), {.learning_rate = 2});
  Backward(ReduceSum(table(FromVector({2, 2}, device()))));
  lion.Step();
  EXPECT_THAT(table.weight(), Holds({0, 0, -2}));
  EXPECT_THAT(lion.state().at("1.momentum"), Holds({0, 0, 1}));
}

TEST_P(EverydayModules, RmsNormDividesByTheRootMeanSquare) {
  const nn::RmsNorm norm(2);
  norm.MoveTo(device());
  const XTensor y = norm(FromVector<float>({1, -7, 1e30, 7e30, 0, 0}, {3, 2}, device()));
  EXPECT_THAT(y, Holds({0.2, -1.4, 0.2, 1.4, 0, 0}, 1e-6));
  Backward(ReduceSum(y * y));
  EXPECT_THAT(norm.weight().grad(), Holds({0.16, 7.84}, 1e-6));
}

TEST_P(EverydayModules, AGruReadsEachBagInOrderAndCanGoOn) {
  Generator generator(1);
  const nn::Gru gru(3, 8, generator);
  gru.MoveTo(device());
  gru.CastTo(DataType::Float64);
  const XTensor events = Normal({5, 3}, generator, device(), DataType::Float64);
  const Segments visits = Segments::FromLengths({1, 0, 4});
  const XTensor states = gru(events, visits);
  EXPECT_EQ(states.shape(), Shape({5, 8}));
  EXPECT_EQ(gru.Last(events, visits)[2].ToVector<double>(), states[4].ToVector<double>());
  const XTensor resumed =
      gru.Last(Slice(events, 3, 5), Segments::FromLengths({2}), Slice(states, 2, 3));
  EXPECT_THAT(resumed, Holds(states[4].ToVector<double>(), 1e-12));
}

}  // namespace

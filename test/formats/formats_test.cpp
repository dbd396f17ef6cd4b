// The files in this folder were saved by releases, and must open whole in every later one. Never
// write one again; a new format gets a new file.
#include "app/reading.h"
#include "sheaf/mil/model/predict.h"

namespace sheaf::mil::test {
namespace {

constexpr std::string_view kFolder = SHEAF_SOURCE_DIR "/test/formats/";

TEST_F(Reading, AModelOfFormat1PredictsAsItDid) {
  const Pipeline model = LoadModel(Text(kFolder, "mil-1.safetensors"));
  options.expected = model.schema;
  options.needs_labels = false;
  const Cohort data = Read("bag,y,x\nq,?,3\nq,1,0\nq,-2,90\n");
  EXPECT_THAT(model.tasks[0].classes, ElementsAre("no", "yes"));
  // Worked out in NumPy, from the file's weights and the manual's description of the network.
  EXPECT_NEAR(Predict(model, data, {0}, {})[0][1], 0.29935324, 1e-6);
}

/// Every layer that has something to save.
struct AllLayers : nn::Module {
  explicit AllLayers(Generator generator)
      : encode(RegisterModule(
            "encode", nn::Sequential{nn::Embedding(3, 2, generator), nn::Linear(2, 2, generator),
                                     nn::Dropout(0.25, generator), nn::LayerNorm(2)})),
        pool(RegisterModule(
            "pool", nn::LearntEmptyPooling(
                        nn::ConcatenatedPooling({nn::AttentionPooling(2, generator, {.hidden = 2}),
                                                 nn::LogSumExpPooling(2), nn::NormPooling(2)}),
                        6))) {}

  nn::Sequential encode;
  nn::Pooling pool;
};

TEST(Checkpoint, OfTheFirstReleaseOpensWhole) {
  const sheaf::test::TemporaryFolder folder;
  const AllLayers net{Generator(2)};
  for (auto [name, optimizer] : std::map<std::string, nn::Optimizer>{
           {"adamw", nn::AdamW(net.parameters())},
           {"sgd", nn::Sgd(net.parameters(), {.momentum = 0.9})}}) {
    const std::string path = Text(kFolder, name, "-1.safetensors");
    EXPECT_EQ(Load(path, net, optimizer).at("step"), "1");
    Save(folder / name, net, optimizer);
    const NamedTensors saved = LoadTensors(folder / name).tensors;
    for (const auto& [key, tensor] : LoadTensors(path).tensors)
      EXPECT_THAT(saved.at(key), sheaf::test::Holds(sheaf::test::ValuesOf(tensor))) << key;
  }
}

// Adam, with betas of 0.5 and 0.75, has taken one step on `a` and then `b`, with gradients of 2 and
// 2^100. The second moment of `b` is out of range, and so is kept as minus its root.
TEST(Checkpoint, WithNamedParametersOpensInAnyOrder) {
  struct Swapped : nn::Module {
    XTensor b = RegisterParameter("b", Zeros({1}));
    XTensor a = RegisterParameter("a", Zeros({1}));
  } net;
  nn::Adam adam(net.parameters());
  Load(std::filesystem::path(kFolder) / "adam-named-1.safetensors", net, adam);
  NamedTensors state = adam.state();
  EXPECT_THAT(Concatenate({state["0.mean"], state["0.square"], state["1.mean"], state["1.square"]}),
              sheaf::test::Holds({0x1p99, -0x1p99, 1, 1}));
}

// SGD has taken one step at a rate of 2, with gradients of 1 and 3. The group of `b` has a quarter
// of the rate.
TEST(Checkpoint, WithGroupsKeepsTheirRates) {
  struct Pair : nn::Module {
    XTensor a = RegisterParameter("a", Zeros({1}));
    XTensor b = RegisterParameter("b", Zeros({1}));
  } net;
  nn::Sgd sgd({net.a}, {.momentum = 0.5});
  sgd.AddGroup({net.b});
  Load(std::filesystem::path(kFolder) / "sgd-groups-1.safetensors", net, sgd);
  EXPECT_EQ(sgd.group_learning_rate(1), 0.5);
  EXPECT_THAT(Concatenate({net.a, net.b, sgd.state().at("1.mean")}),
              sheaf::test::Holds({-2, -1.5, 3}));
}

}  // namespace
}  // namespace sheaf::mil::test

// What a deep copy of a module shares with it, which is nothing, and what cannot be copied.
#include <thread>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Cloning);

struct Mixture : nn::Module {
  explicit Mixture(Generator& generator)
      : shared(RegisterModule("first", nn::Linear(4, 4, generator))),
        again(RegisterModule("again", shared)),
        scale(RegisterParameter("scale", Ones({4}))),
        noise(RegisterGenerator("noise", Generator(3))),
        rest(RegisterModule(
            "rest",
            nn::Sequential{
                [layer = shared](const XTensor& x) { return layer(x); }, nn::BatchNorm(4),
                nn::Residual{nn::SelfAttention(4, 2, generator), nn::Dropout(0.5, generator)},
                nn::Gru(4, 4, generator), nn::AttentionPooling(4, generator)})) {
    RegisterBuffer("unheld", Zeros({}));
  }

  XTensor operator()(const XTensor& x, const Segments& bags) const {
    calls += 1;
    return rest(again(shared(x)) * scale + Normal(x.shape(), *noise, x.device()), bags);
  }

  nn::Linear shared, again;
  XTensor scale;
  nn::RegisteredGenerator noise;
  nn::Sequential rest;
  XTensor calls = Zeros({});
};

TEST_P(Cloning, TrainsAsTheOriginalWouldAndLeavesItAlone) {
  Generator generator(1);
  const Mixture net(generator);
  net.MoveTo(device());
  const XTensor x = Normal({6, 4}, generator, device());
  const auto values = [](const Mixture& model) {
    std::map<std::string, std::vector<double>> all;
    for (const auto& [name, tensor] : model.state()) all[name] = ValuesOf(tensor);
    return all;
  };
  const auto train = [&](const Mixture& model) {
    nn::Adam adam(model.parameters(), {.learning_rate = 0.1});
    for (int step = 0; step < 2; ++step) {
      Backward(ReduceSum(model(x, Segments::FromLengths({2, 4}))));
      adam.Step();
      adam.ClearGrad();
    }
  };
  const auto before = values(net);
  const Mixture copy = Clone(Clone(net));
  EXPECT_EQ(copy.parameters().size(), net.parameters().size());
  train(copy);
  EXPECT_EQ(values(net), before);
  EXPECT_EQ(net.calls.Item<float>(), 0);
  train(net);
  EXPECT_EQ(values(net), values(copy));
  EXPECT_NE(values(net), before);
}

TEST(CloneOfModule, HasItsOwnModeAndParts) {
  struct Headed : nn::Module {
    explicit Headed(Generator& generator)
        : head(RegisterModule("head", nn::Linear(2, 2, generator))) {}
    nn::Linear head;
  };
  Generator generator(1);
  Headed net(generator);
  net.set_training(false);
  net.set_frozen(true);
  Headed copy = Clone(net);
  EXPECT_TRUE(copy.frozen() && !copy.head.training());
  copy.set_training(true);
  EXPECT_FALSE(net.head.training());
  copy.head = nn::Linear(2, 5, generator);
  EXPECT_EQ(copy.state().at("head.bias").size(), 5);
  EXPECT_EQ(net.state().at("head.bias").size(), 2);

  // The copy of a part is in no module, and a copy can take the place of a whole.
  nn::Linear part = Clone(net.head);
  part = nn::Linear(2, 7, generator);
  EXPECT_EQ(net.state().at("head.bias").size(), 2);
  net = Clone(copy);
  EXPECT_EQ(net.head.bias().data(), net.state().at("head.bias").data());
  EXPECT_NE(net.head.bias().data(), copy.head.bias().data());
}

TEST(CloneOfModule, RefusesWhatItWouldShare) {
  struct ByPointer : nn::Module {
    explicit ByPointer(Generator& generator)
        : head(std::make_shared<nn::Linear>(RegisterModule("head", nn::Linear(2, 2, generator)))) {}
    std::shared_ptr<nn::Linear> head;
  };
  struct PlainGenerator : nn::Module {
    std::shared_ptr<Generator> noise = RegisterGenerator("noise", Generator(1));
  };
  Generator generator(1);
  const ByPointer net(generator);
  EXPECT_REFUSED(Clone(net), "the copy would share `head.weight`");
  EXPECT_REFUSED(Clone(PlainGenerator()), "would share the generator `noise`");
  EXPECT_NE(Clone<nn::Module>(net).parameters()[0].data(), net.parameters()[0].data());
}

TEST(CloneOfModule, LeavesTheHandlesOfOtherThreadsAlone) {
  struct Spy : nn::Module {
    Spy() = default;
    Spy(const Spy& other) : Module(other), weight(other.weight) {
      std::thread([&] { seen = XTensor(other.weight).data(); }).join();
    }
    Spy(Spy&&) = default;
    XTensor weight = RegisterParameter("weight", Ones({1}));
    void* seen = nullptr;
  };
  const Spy spy;
  const Spy copy = Clone(spy);
  EXPECT_EQ(copy.seen, spy.weight.data());
  EXPECT_NE(copy.weight.data(), spy.weight.data());
}

}  // namespace
}  // namespace sheaf::test

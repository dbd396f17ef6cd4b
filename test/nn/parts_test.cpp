// Each layer that a network uses is trained and saved with it, and no other.
#include "support/testing.h"

namespace sheaf::test {
namespace {

using testing::ElementsAre;

class Parts : public testing::Test {
 protected:
  struct Net : nn::Module {
    explicit Net(Generator& generator)
        : body(RegisterModule("body", nn::Linear(3, 2, generator))),
          head(RegisterModule("head", nn::Linear(2, 1, generator))) {}

    nn::Linear body, head;
  };

  struct Outer : nn::Module {
    explicit Outer(const Net& given) : net(RegisterModule("net", given)) {}

    Net net;
  };

  static Shape ShapeIn(const nn::Module& module, const std::string& name) {
    return module.state().at(name).shape();
  }

  Generator generator{1};
  const XTensor x = Ones({4, 3});
};

TEST_F(Parts, AFunctionCannotHideALayer) {
  const nn::Linear inner(3, 3, generator);
  const nn::Dropout dropout(0.5, generator);
  const nn::Sequential nested{inner};
  const std::vector<nn::Layer> functions = {
      [=](const XTensor& h) { return h + inner(h); }, [&](const XTensor& h) { return inner(h); },
      [=](const XTensor& h) { return h * inner.bias(); },
      [=](const XTensor& h) { return dropout(h); }, [=](const XTensor& h) { return nested(h); }};
  for (const nn::Layer& function : functions) {
    const nn::Sequential net{function, nn::Linear(3, 1, generator)};
    EXPECT_REFUSED(net(x), "use nn::Residual");
    const NoGrad no_grad;
    EXPECT_REFUSED(net(x), "RegisterModule");
  }
  const nn::Pooling pool(
      [=](const XTensor& h, const Segments& bags) { return ReduceSum(inner(h), bags); });
  EXPECT_REFUSED(pool(x, Segments::FromLengths({4})), "Pooling: a function uses a layer");
}

TEST_F(Parts, AFunctionMayUseTheLayersOfItsOwnNetwork) {
  struct Tied : nn::Module {
    explicit Tied(Generator& generator)
        : inner(RegisterModule("inner", nn::Linear(3, 3, generator))),
          steps(RegisterModule(
              "steps", nn::Sequential{[layer = inner](const XTensor& h) { return layer(h); }})) {}

    nn::Linear inner;
    nn::Sequential steps;
  };
  const Tied tied(generator);
  EXPECT_THAT(tied.steps(x), Holds(ValuesOf(tied.inner(x))));
  const nn::Sequential plain{Rectify, [](const XTensor& h) { return Log(h - 5); }};
  EXPECT_EQ(plain(tied.inner.weight()).shape(), (Shape{3, 3}));
  const NanCheck check;
  EXPECT_REFUSED(plain(x), "Log produced NaN");
}

TEST_F(Parts, ResidualAddsItsInputAndOwnsItsLayers) {
  const nn::Linear inner(3, 3, generator);
  const nn::Dropout dropout(0.5, generator);
  const nn::Sequential net{nn::Residual{inner, Tanh, dropout}, nn::Residual(inner)};
  net.set_training(false);
  const XTensor first = x + Tanh(inner(x));
  EXPECT_THAT(net(x), Holds(ValuesOf(first + inner(first))));
  EXPECT_EQ(net.parameters().size(), 2U);
  EXPECT_EQ(ShapeIn(net, "0.0.weight"), (Shape{3, 3}));
  EXPECT_REFUSED(nn::Residual(nn::Linear(3, 1, generator))(x), "turn shape [4, 3] into [4, 1]");
}

TEST_F(Parts, AssigningToAPartReplacesIt) {
  Outer outer{Net(generator)};
  const nn::Linear old = [&] {
    nn::Linear first(2, 4, generator);
    outer.net.head = first;
    return first;
  }();
  outer.set_training(false);
  outer.net.head = nn::Linear(2, 5, generator);
  EXPECT_EQ(ShapeIn(outer, "net.head.weight"), (Shape{5, 2}));
  EXPECT_EQ(outer.parameters().size(), 4U);
  EXPECT_FALSE(outer.net.head.training());
  outer.set_frozen(true);
  EXPECT_TRUE(outer.net.head.frozen());
  EXPECT_FALSE(old.frozen());

  const Net other(generator);
  outer.net.head = other.head;
  EXPECT_EQ(outer.state().at("net.head.weight").data(), other.head.weight().data());
  outer.net = Net(generator);
  EXPECT_EQ(outer.state().at("net.body.weight").data(), outer.net.body.weight().data());
  EXPECT_EQ(ShapeIn(other, "head.weight"), (Shape{1, 2}));
}

TEST_F(Parts, APartThatACopyStillUsesIsReplacedOnlyOnRequest) {
  Net pretrained(generator);
  Net tuned = pretrained;
  EXPECT_REFUSED(tuned.head = nn::Linear(2, 5, generator), "call ReplaceModule");
  EXPECT_EQ(ShapeIn(tuned, "head.weight"), (Shape{1, 2}));
  EXPECT_EQ(tuned.head.weight().dim(0), 1);
  tuned.ReplaceModule(tuned.head, nn::Linear(2, 5, generator));
  EXPECT_EQ(tuned.state().at("head.weight").data(), tuned.head.weight().data());
  EXPECT_REFUSED(tuned.ReplaceModule(pretrained.head, tuned.head),
                 "not a handle that RegisterModule gave");
}

TEST_F(Parts, AssigningWholeNetworksReplacesNoPart) {
  const Net first(generator);
  const Net second(generator);
  std::vector<Net> nets = {first, second, first};
  nets[0] = second;
  std::swap(nets[1], nets[2]);
  nets.erase(nets.begin());
  for (const Net& net : {first, second, nets[0], nets[1]})
    EXPECT_EQ(net.state().at("head.weight").data(), net.head.weight().data());
  EXPECT_THAT((std::vector{nets[0].body.weight().data(), nets[1].body.weight().data()}),
              ElementsAre(first.body.weight().data(), second.body.weight().data()));
}

}  // namespace
}  // namespace sheaf::test

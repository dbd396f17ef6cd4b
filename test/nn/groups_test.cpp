#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Groups);

struct TwoParts : nn::Module {
  TwoParts(Generator generator, Device device)
      : body(RegisterModule("body", nn::Linear(3, 4, generator))),
        head(RegisterModule("head", nn::Linear(4, 1, generator))) {
    MoveTo(device);
  }

  nn::Optimizer Grouped() const {
    nn::AdamW optimizer(head.parameters(), {.learning_rate = 0.1});
    optimizer.AddGroup({body.weight()}, {.learning_rate = 0.03, .weight_decay = 0.5});
    optimizer.AddGroup({body.bias()}, {.weight_decay = 0});
    return optimizer;
  }

  void Train(std::vector<nn::Optimizer> optimizers) const {
    for (int step = 0; step < 3; ++step) {
      Backward(head(Tanh(body(Ones({3}, head.weight().device())))));
      for (nn::Optimizer& optimizer : optimizers) optimizer.Step();
      for (nn::Optimizer& optimizer : optimizers) optimizer.ClearGrad();
    }
  }

  void ExpectLike(const TwoParts& other) const {
    for (const auto& [name, x] : other.state())
      EXPECT_THAT(state().at(name), Holds(ValuesOf(x))) << name;
  }

  nn::Linear body, head;
};

TEST_P(Groups, StepAsSeparateOptimisersWould) {
  const TwoParts net(Generator(1), device());
  const TwoParts twin(Generator(1), device());
  net.Train({net.Grouped()});
  twin.Train({nn::AdamW(twin.head.parameters(), {.learning_rate = 0.1}),
              nn::AdamW({twin.body.weight()}, {.learning_rate = 0.03, .weight_decay = 0.5}),
              nn::AdamW({twin.body.bias()}, {.learning_rate = 0.1, .weight_decay = 0})});
  net.ExpectLike(twin);
}

TEST_P(Groups, ResumeFromOneFile) {
  const TemporaryFolder folder;
  const TwoParts net(Generator(1), device());
  nn::Optimizer optimizer = net.Grouped();
  optimizer.set_group_learning_rate(2, 0.4);
  optimizer.set_learning_rate(0.05);
  net.Train({optimizer});
  Save(folder / "net", net, optimizer);
  net.Train({optimizer});

  const TwoParts twin(Generator(2), device());
  nn::AdamW single(twin.parameters());
  EXPECT_REFUSED(Load(folder / "net", twin, single), "group_rates");
  nn::Optimizer resumed = twin.Grouped();
  Load(folder / "net", twin, resumed);
  EXPECT_EQ(resumed.group_learning_rate(2), 0.2);
  twin.Train({resumed});
  net.ExpectLike(twin);
}

TEST_P(Groups, ThatAreRefusedChangeNothing) {
  const XTensor a = Leaf({1});
  const XTensor b = Leaf({1});
  nn::Sgd sgd({a}, {.learning_rate = 0});
  EXPECT_REFUSED(sgd.AddGroup({b, a}), "parameter 1 is in group 0 already");
  EXPECT_REFUSED(sgd.AddGroup({}), "no parameters");
  EXPECT_REFUSED(sgd.AddGroup({b}, {.weight_decay = -1}), "weight_decay is -1");
  EXPECT_REFUSED(sgd.AddGroup({b}, {.learning_rate = 1}), "which is 0 now");
  EXPECT_REFUSED((void)sgd.group_learning_rate(1), "group 1 is not in [0, 1)");
  EXPECT_EQ(sgd.AddGroup({b}), 1);
  EXPECT_EQ(sgd.parameters().size(), 2);
  EXPECT_REFUSED(sgd.set_group_learning_rate(0, 1), "group 0 is not in [1, 2)");
}

TEST_P(Groups, AFrozenModuleIsNeitherSteppedNorDecayed) {
  const TwoParts net(Generator(1), device());
  const nn::Optimizer optimizer = net.Grouped();
  const std::vector<double> body = ValuesOf(net.body.weight());
  const std::vector<double> head = ValuesOf(net.head.weight());
  Backward(net.head(Ones({4}, device())));
  net.head.set_frozen(true);
  EXPECT_TRUE(net.head.frozen() && !net.frozen());
  net.Train({optimizer});
  EXPECT_THAT(net.head.weight(), Holds(head));
  EXPECT_NE(ValuesOf(net.body.weight()), body);
  net.set_frozen(false);
  net.Train({optimizer});
  EXPECT_NE(ValuesOf(net.head.weight()), head);
}

}  // namespace
}  // namespace sheaf::test
